"""The user's fonts, in one SQLite file that is safe against kills and concurrent processes."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from fontid.catalogue.metadata import deserialise_face, serialise_face
from fontid.typefaces.face import Face, normalise_name
from fontid.utils.errors import FontidError
from fontid.utils.files import PathLike, check_version

FORMAT = 2
_LOCK_TIMEOUT_SECONDS = 60
# Creates a new database, or migrates format 1, whose faces are kept and whose vectors are dropped.
# `facts` is a face's metadata, `alphabet` its packed glyph set, and `shelves` the index cache.
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS files (
    path BLOB PRIMARY KEY, size INTEGER, modified INTEGER, skipped TEXT);
CREATE TABLE IF NOT EXISTS faces (
    id INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB REFERENCES files ON DELETE CASCADE,
    facts TEXT, alphabet BLOB);
CREATE INDEX IF NOT EXISTS faces_by_path ON faces (path);
CREATE TABLE IF NOT EXISTS encoded (
    face INTEGER REFERENCES faces ON DELETE CASCADE, model TEXT, vectors BLOB,
    PRIMARY KEY (face, model));
CREATE TABLE IF NOT EXISTS shelves (catalogue TEXT PRIMARY KEY, state TEXT, arrays BLOB);
UPDATE files SET size = -1 WHERE EXISTS (SELECT * FROM sqlite_master WHERE name = 'vectors');
DROP TABLE IF EXISTS vectors;
PRAGMA user_version = {FORMAT};
COMMIT;
"""
# Ids are never reused, so the result changes whenever a face is added or removed.
_STATE_QUERY = """SELECT (SELECT count(*) FROM faces) || ' ' ||
    ifnull((SELECT seq FROM sqlite_sequence WHERE name = 'faces'), 0)"""


class FileVersion(NamedTuple):
    """The attributes whose change marks a file as modified."""

    size: int  #: Bytes.
    modified: int  #: Nanoseconds since the epoch.


class LibraryEntry(NamedTuple):
    """A face to store, with its packed glyph set and its serialised references."""

    face: Face
    outlines: bytes
    vectors: bytes


class Library:
    """The database at `path`; by default in `FONTID_HOME` or the user's data directory.

    It stores each face's outlines, so a new model can encode the faces without their font files.
    """

    def __init__(self, path: PathLike | None = None) -> None:
        if not path:
            home = os.environ.get("FONTID_HOME")
            if not home:
                from platformdirs import user_data_dir

                home = user_data_dir("fontid", appauthor=False)
            path = Path(home, "library.sqlite")
        self.path = Path(path)

    @property
    def exists(self) -> bool:
        """Whether the database file has been created."""
        return os.path.exists(self.path)

    @contextmanager
    def _open_transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        """Only a `write` transaction migrates the file, so an old file may be read-only."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=_LOCK_TIMEOUT_SECONDS)) as database:
                version = database.execute("PRAGMA user_version").fetchone()[0]
                check_version(version or FORMAT, FORMAT, self.path)
                if not version or (write and version < FORMAT):
                    database.executescript(_SCHEMA)
                elif version < FORMAT:
                    database.execute("CREATE TEMP TABLE encoded (face, model, vectors)")
                    database.execute("CREATE TEMP TABLE shelves (catalogue, state, arrays)")
                database.execute("PRAGMA foreign_keys = ON")
                with database:
                    database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                    yield database
        except sqlite3.OperationalError as error:
            raise FontidError(f"Cannot use your font index {self.path}: {error}.") from error
        except (sqlite3.DatabaseError, ValueError, TypeError) as error:
            raise self.make_corruption_error() from error

    def make_corruption_error(self) -> FontidError:
        """Return the error to raise if the database's content is invalid."""
        return FontidError(f"Your font index {self.path} is corrupt; delete it and index again.")

    def list_files(self) -> dict[str, tuple[FileVersion, str]]:
        """Return the version and skip reason (empty if none) of every examined file, by path."""
        if not self.exists:
            return {}
        with self._open_transaction(write=True) as database:
            rows = database.execute("SELECT path, size, modified, skipped FROM files")
            return {
                os.fsdecode(path): (FileVersion(*version), skip_reason)
                for path, *version, skip_reason in rows
            }

    def get_faces_by_id(self) -> dict[int, Face]:
        """Return every face by its database id, in insertion order."""
        if not self.exists:
            return {}
        with self._open_transaction() as database:
            rows = database.execute("SELECT id, facts, path FROM faces ORDER BY id")
            return {
                face_id: replace(deserialise_face(metadata), path=os.fsdecode(path))
                for face_id, metadata, path in rows
            }

    def faces(self) -> list[Face]:
        """Return every face, sorted by family and style."""
        return sorted(
            self.get_faces_by_id().values(),
            key=lambda face: (face.family.casefold(), face.variant, face.italic, face.weight),
        )

    def get_outlines(self, face_id: int) -> bytes:
        """Return the packed glyph set of `face_id`; empty if the face has been removed."""
        with self._open_transaction() as database:
            row = database.execute("SELECT alphabet FROM faces WHERE id = ?", [face_id]).fetchone()
            return bytes(row[0]) if row else b""

    def store_files(
        self, model_id: str, files: Iterable[tuple[str, FileVersion, str, list[LibraryEntry]]]
    ) -> None:
        """Replace the records of `files` in one transaction.

        Each is (path, version, skip reason, entries), with vectors from the model `model_id`.
        """
        with self._open_transaction(write=True) as database:
            for name, version, skip_reason, entries in files:
                path = os.fsencode(name)
                if entries:  # A file that has become unreadable keeps its indexed faces.
                    database.execute("DELETE FROM faces WHERE path = ?", [path])
                database.execute(
                    "INSERT INTO files VALUES (?, ?, ?, ?) ON CONFLICT (path) DO UPDATE SET "
                    "size = excluded.size, modified = excluded.modified, skipped = "
                    "excluded.skipped",
                    [path, *version, skip_reason],
                )
                for face, outlines, vectors in entries:
                    values = [path, serialise_face(replace(face, path="")), outlines]
                    cursor = database.execute("INSERT INTO faces VALUES (NULL, ?, ?, ?)", values)
                    database.execute(
                        "INSERT INTO encoded VALUES (?, ?, ?)",
                        [cursor.lastrowid, model_id, vectors],
                    )

    def remove(self, name: PathLike) -> list[Face]:
        """Remove and return the faces of `name`: a family, a face, a file or a directory.

        A `name` with the syntax of a path matches a family or face only if it is that exact name.
        """
        faces, text = self.get_faces_by_id(), os.fspath(name)
        if not text.strip():
            return []
        is_path = not isinstance(name, str) or text.startswith(".") or bool({"/", "\\"} & set(text))
        normalise = str.strip if is_path else normalise_name
        query, real_path = normalise(text), os.path.realpath(text)
        face_ids = [
            face_id
            for face_id, face in faces.items()
            if query and query in (normalise(face.family), normalise(face.name))
        ] or [
            face_id for face_id, face in faces.items() if Path(face.path).is_relative_to(real_path)
        ]
        if face_ids:
            with self._open_transaction(write=True) as database:
                database.executemany("DELETE FROM faces WHERE id = ?", [[i] for i in face_ids])
                # Invalidate the file versions, so that indexing them again restores the faces.
                paths = [faces[face_id].path for face_id in face_ids]
                if any(map(_is_pdf, paths)):  # One stored face stands for its copies in other PDFs.
                    rows = database.execute("SELECT path FROM files").fetchall()
                    paths += filter(_is_pdf, (os.fsdecode(path) for (path,) in rows))
                _invalidate_versions(database, paths)
        return [faces[face_id] for face_id in face_ids]

    def invalidate_files(self, paths: Iterable[str]) -> None:
        """Mark the files at `paths` as modified. Their faces stay until they are indexed again."""
        with self._open_transaction(write=True) as database:
            _invalidate_versions(database, paths)

    def get_vectors(self, model_id: str) -> dict[int, bytes]:
        """Return the serialised references computed by the model `model_id`, by face id."""
        with self._open_transaction() as database:
            rows = database.execute("SELECT face, vectors FROM encoded WHERE model = ?", [model_id])
            return {face_id: bytes(vectors) for face_id, vectors in rows}

    def store_vectors(self, model_id: str, vectors_by_id: Mapping[int, bytes]) -> None:
        """Store `vectors_by_id` for `model_id`. If the file is read-only, they are not cached."""
        with suppress(FontidError), self._open_transaction(write=True) as database:
            database.executemany(
                "INSERT OR REPLACE INTO encoded SELECT id, ?, ? FROM faces WHERE id = ?",
                [(model_id, vectors, face_id) for face_id, vectors in vectors_by_id.items()],
            )

    def get_state(self) -> str:
        """Return a token that changes whenever a face is added or removed."""
        with self._open_transaction() as database:
            return str(database.execute(_STATE_QUERY).fetchone()[0])

    def get_cached_index(self, cache_key: str) -> tuple[str, bytes | None]:
        """Return the current state, and the arrays cached for it under `cache_key`, or None."""
        with self._open_transaction() as database:
            state = database.execute(_STATE_QUERY).fetchone()[0]
            query = "SELECT arrays FROM shelves WHERE catalogue = ? AND state = ?"
            row = database.execute(query, [cache_key, state]).fetchone()
            return state, bytes(row[0]) if row else None

    def store_cached_index(self, cache_key: str, state: str, arrays: bytes) -> None:
        """Cache `arrays` under `cache_key` and `state`, evicting other states, if writable."""
        with suppress(FontidError), self._open_transaction(write=True) as database:
            database.execute("DELETE FROM shelves WHERE state != ?", [state])
            database.execute("REPLACE INTO shelves VALUES (?, ?, ?)", [cache_key, state, arrays])


def _invalidate_versions(database: sqlite3.Connection, paths: Iterable[str]) -> None:
    rows = ([os.fsencode(path)] for path in paths)
    database.executemany("UPDATE files SET size = -1 WHERE path = ?", rows)


def _is_pdf(path: str) -> bool:
    return path.lower().endswith(".pdf")
