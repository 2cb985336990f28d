"""The one place where input is read and output is written.

Reads made through this package are seen by the cache; reads that go around it are not.
"""

from . import limits
from .filesystem import exists, find_files, is_dir, is_file, list_dir, read_bytes, show, track
from .json_reader import parse_json, read_json
from .locations import LocatedDict, LocatedList, line_of, text_of
from .output import inside, write_bytes, write_json, write_text
from .project import BUILTIN, InputFile, Project
from .text import decode, read_text
from .versions import refuse_other_format
from .yaml_reader import parse_yaml, read_yaml
from .yaml_writer import dump_yaml, write_yaml

__all__ = [
    "BUILTIN",
    "InputFile",
    "LocatedDict",
    "LocatedList",
    "Project",
    "decode",
    "dump_yaml",
    "exists",
    "find_files",
    "inside",
    "is_dir",
    "is_file",
    "limits",
    "line_of",
    "list_dir",
    "parse_json",
    "parse_yaml",
    "read_bytes",
    "read_json",
    "read_text",
    "read_yaml",
    "refuse_other_format",
    "show",
    "text_of",
    "track",
    "write_bytes",
    "write_json",
    "write_text",
    "write_yaml",
]
