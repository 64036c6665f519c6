"""The torch modules that are exported to ONNX.

Renaming breaks stored models: a network's submodule, parameter and buffer names are the keys of
`weights.safetensors` and of checkpoints, and its constructor parameters are the keys of `options`
in `model.json`. Each network lists its ONNX output names in `output_names`.
"""
