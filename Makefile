# Run inside the development environment: uv run --extra dev make TARGET
PYTHON ?= python
FONTID = $(PYTHON) -m fontid
RUNS ?= runs
FONTS ?= data/fonts
FREE_FONTS ?= data/fonts-free
SPECIMENS ?= data/specimens
NCFS ?= data/ncfs
LABELLED ?= data/labelled
PHOTOS ?= data/photos
WILD ?= data/wild
LETTERING ?= data/lettering
REAL ?= data/unlabelled/crops

# glibc would hand torch's large buffers back after every step, which costs a tenth of the speed.
TRAIN = MALLOC_MMAP_THRESHOLD_=4000000000 MALLOC_TRIM_THRESHOLD_=4000000000 $(FONTID) train

.PHONY: test check format smoke benchmark model catalogue leveller chinese deepfont accuracy generators

test:
	$(PYTHON) -m pytest

check:
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

format:
	$(PYTHON) -m ruff format .
	$(PYTHON) -m ruff check --fix .

smoke:
	set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; export FONTID_HOME=$$work/home; \
	$(FONTID) render --per-font 30 --augment deepfont --out $$work/data; \
	$(FONTID) pretrain --data $$work/data --real docs/example.jpg --width 0.25 --steps 5 --out $$work/auto; \
	$(FONTID) train --arch deepfont-mini --data $$work/data --pretrained $$work/auto --width 0.25 --steps 20 --out $$work/model; \
	$(FONTID) compress $$work/model --rank 10 --data $$work/data --steps 5 --out $$work/small; \
	$(FONTID) identify docs/example.jpg --model $$work/small --top 1; \
	$(FONTID) similar Cabin --model $$work/small --top 3; \
	$(FONTID) evaluate $$work/data --model $$work/small; \
	$(FONTID) index fonts/LeckerliOne-Regular.ttf; \
	$(FONTID) catalogue fonts/Cabin-Bold.otf --model tests/data/encoder-1 --out $$work/more; \
	$(FONTID) identify docs/example.jpg --top 1

benchmark:
	$(PYTHON) benchmarks/speed.py $(if $(wildcard $(FONTS)),--fonts $(FONTS)) $(OPTIONS)

# Five minutes on a GPU. OPTIONS="--device cpu --width 0.1 --seconds 2" rehearses it without one.
.PHONY: gpu-check
gpu-check:
	$(PYTHON) benchmarks/gpu_check.py $(OPTIONS)

# The shipped models. Each is trained in $(RUNS), where it resumes, and then put in models/.
# OPTIONS goes to `fontid train`: --pretrained latin, --backgrounds DIR, --device cuda.

MINUTES ?= 120

# The 8-bit network, with the weights to go on training from and the record of the run.
define ship
	$(FONTID) compress $(RUNS)/$(1) --int8 $(2) --out $(RUNS)/$(1)-int8
	cp -R $(RUNS)/$(1)-int8/* models/$(1)/
	cp $(RUNS)/$(1)/weights.safetensors $(RUNS)/$(1)/metrics.csv models/$(1)/
endef

$(RUNS)/specimens:
	$(PYTHON) benchmarks/correct_specimens.py $(SPECIMENS) $@

# A finished $(RUNS)/latin, such as one from a GPU, is used as it is. `compress` needs a catalogue
# to measure accuracy on, and that of the bundled fonts suffices.
model: $(RUNS)/specimens
	test -e $(RUNS)/latin/model.json || $(TRAIN) --fonts $(FONTS) --fonts $(FREE_FONTS) --fonts $(RUNS)/specimens \
		$(addprefix --emblems ,$(EMBLEMS)) --minutes $(MINUTES) --no-catalogue $(OPTIONS) --out $(RUNS)/latin
	rm -rf $(RUNS)/latin-float $(RUNS)/latin-int8
	$(FONTID) catalogue fonts --fresh --model $(RUNS)/latin --out $(RUNS)/latin-float
	$(FONTID) compress $(RUNS)/latin-float --int8 --out $(RUNS)/latin-int8
	cp $(RUNS)/latin/weights.safetensors $(RUNS)/latin/metrics.csv $(RUNS)/latin-int8/
	$(MAKE) catalogue ENCODER=$(RUNS)/latin-int8

# A trained model's own catalogue keeps every outline. This one keeps only those that may ship.
ENCODER ?= latin
catalogue: $(RUNS)/specimens
	rm -rf $(RUNS)/catalogued
	$(FONTID) catalogue $(FONTS) $(FREE_FONTS) $(RUNS)/specimens --fresh --model $(ENCODER) --facts fonts/known.csv \
		--real $(PHOTOS) --real $(WILD) --real $(LABELLED) --out $(RUNS)/catalogued
	cp -R $(RUNS)/catalogued/* models/latin/

leveller:
	$(TRAIN) --arch leveller --fonts $(FONTS) --fonts $(SCRIPT_FONTS) --data $(NCFS) $(OPTIONS) --out $(RUNS)/leveller
	cp $(addprefix $(RUNS)/leveller/,model.json model.onnx judge.json weights.safetensors) models/leveller/

data/chinese:
	$(PYTHON) benchmarks/chinese_data.py $(NCFS) $(CHINESE_FONTS) $@

SWORDNET = $(TRAIN) --arch swordnet --width 0.25 --fast $(OPTIONS)

chinese: data/chinese
	$(SWORDNET) --data data/chinese/styles --steps 7000 --out $(RUNS)/chinese-1
	$(SWORDNET) --data data/chinese/styles --steps 3500 --seed 1 --pretrained $(RUNS)/chinese-1 --out $(RUNS)/chinese-2
	$(SWORDNET) --data data/chinese/styles --steps 12000 --seed 2 --rate 0.6 --pretrained $(RUNS)/chinese-2 --out $(RUNS)/chinese
	$(call ship,chinese,--data data/chinese/styles)

# The paper's chain, on the regular and bold of the 100 most downloaded open designs. Its pictures
# have our `photo` effects in place of the paper's six: see docs/papers.md.
DEEPFONT = $(RUNS)/deepfont
deepfont:
	$(PYTHON) benchmarks/papers.py classes --popular --families 100 --fonts $(FONTS) --labelled $(LABELLED) --out $(DEEPFONT)
	$(FONTID) render --fonts $(DEEPFONT)/fonts --per-font 200 --augment photo --out $(DEEPFONT)/data
	test -e $(DEEPFONT)/autoencoder/model.json || \
		$(FONTID) pretrain --data $(DEEPFONT)/data --real $(REAL) --width 0.375 --steps 600 --out $(DEEPFONT)/autoencoder
	test -e $(DEEPFONT)/whole/model.json || $(TRAIN) --arch deepfont-mini --fonts $(DEEPFONT)/fonts \
		--pretrained $(DEEPFONT)/autoencoder --augment photo --fast --batch-size 128 --steps 27000 $(OPTIONS) --out $(DEEPFONT)/whole
	$(FONTID) compress $(DEEPFONT)/whole --rank 247 --data $(DEEPFONT)/data --steps 20 --int8 --out $(DEEPFONT)/small
	mkdir -p models/deepfont
	cp $(addprefix $(DEEPFONT)/small/,model.json model.onnx vectors.safetensors) $(DEEPFONT)/whole/metrics.csv models/deepfont/

.PHONY: paper-shipped
paper-shipped:
	$(PYTHON) benchmarks/papers.py shipped --popular --families 100 --fonts $(FONTS) --labelled $(LABELLED) --out $(DEEPFONT)

# Synthetic tests, and the figures in the model card.

WORDS ?= /usr/share/dict/american-english-small
BACKGROUNDS ?= data/grounds-test
COUNT_axes-test = 300
COUNT_lines-test = 1000
COUNT_signs-test = 600
COUNT_street-test = 300

data/syn/%:
	$(PYTHON) benchmarks/synthetic.py $(subst -test,,$*) $(FONTS) $(WORDS) $(BACKGROUNDS) $@ $(COUNT_$*) 1

accuracy: data/syn/axes-test data/syn/lines-test data/syn/signs-test data/syn/street-test
	$(PYTHON) benchmarks/accuracy.py $(PHOTOS) $(WILD) $(LABELLED)
	for each in $(LETTERING) $^; do $(FONTID) evaluate $$each; done
	$(PYTHON) benchmarks/lettering.py $(LETTERING)/labels.csv $(WILD)/labels.csv
	$(PYTHON) benchmarks/similar.py

generators: data/syn/lines-test data/syn/signs-test data/syn/street-test
	$(PYTHON) benchmarks/generators.py $(PHOTOS) $(WILD) $(LABELLED) $(LETTERING) $^

# The papers' experiments, at full size for a GPU, or with SCALE=cpu as in docs/papers.md.

SCALE ?= gpu
EXPERIMENTS = ncfs fractions letters classes rows recipe encoder compression depth reconstruction
ncfs_cpu = --width 0.125 --steps 4000
fractions_cpu = --width 0.125 --fast --steps 700
letters_cpu = --width 0.125 --fast --steps 6000
DEEPFONT_cpu = --arch deepfont-mini --width 0.25 --families 20 --per-font 200 --autoencoder-steps 400 --compression-steps 200 --steps 3000
recipe_cpu = $(DEEPFONT_cpu)
$(foreach name,rows classes encoder compression depth reconstruction,$(eval $(name)_cpu = $(DEEPFONT_cpu) --fast))

.PHONY: $(addprefix paper-,$(EXPERIMENTS))
$(addprefix paper-,$(EXPERIMENTS)): paper-%:
	$(PYTHON) benchmarks/papers.py $* --fonts $(FONTS) --ncfs $(NCFS) --labelled $(LABELLED) --real $(REAL) \
		--out $(RUNS)/papers-$(SCALE) $($*_$(SCALE)) $(OPTIONS)
