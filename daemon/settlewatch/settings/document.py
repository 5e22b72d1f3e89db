"""YAML as plain text values with their line numbers.

Scalars stay strings, since YAML 1.1 would read the markets NO, ON and 26 as booleans and a number,
and 7:00 as 420. The schema converts them.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from settlewatch.errors import SettingsError

MOST_BYTES = 20_000_000
MOST_VALUES = 2_000_000
MOST_DEPTH = 20

Key = tuple[str | int, ...]

_NULL = "tag:yaml.org,2002:null"
_MERGE = "tag:yaml.org,2002:merge"


@dataclass
class Document:
    path: Path
    values: Any = None
    lines: dict[Key, int] = field(default_factory=dict)
    problems: list[tuple[Key, str]] = field(default_factory=list)


def read_document(path: Path) -> Document:
    document = Document(path)
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise SettingsError(f"{path}: larger than {MOST_BYTES:,} bytes")
        root = yaml.compose(data, yaml.CSafeLoader)
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = ' (indent with spaces, and quote a value such as "* * * * *")'
        raise SettingsError(f"{path}:{line}: not valid YAML: {error.problem}{hint}") from None
    except yaml.YAMLError:
        raise SettingsError(f"{path}: not text in UTF-8 or UTF-16; save it as UTF-8") from None
    document.values = _Walk(document).value(root, ()) if root else None
    return document


@dataclass
class _Walk:
    document: Document
    visited: int = 0

    def value(self, node: yaml.Node, key: Key, depth: int = 0) -> Any:
        self.visited += 1
        if self.visited > MOST_VALUES or depth > MOST_DEPTH:
            raise SettingsError(f"{self.document.path}: its nesting or aliases go too far")
        self.document.lines.setdefault(key, node.start_mark.line + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, (*key, at), depth + 1) for at, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, key, depth)
        return None if node.tag == _NULL else node.value

    def _mapping(self, node: yaml.MappingNode, key: Key, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for name_node, value_node in node.value:
            if name_node.tag == _MERGE:
                is_list = isinstance(value_node, yaml.SequenceNode)
                for base in value_node.value if is_list else [value_node]:
                    values = self.value(base, key, depth + 1)
                    merged = (values if isinstance(values, dict) else {}) | merged
                continue
            name = name_node.value if isinstance(name_node, yaml.ScalarNode) else "?"
            self.document.lines[(*key, name)] = name_node.start_mark.line + 1
            if name in own:
                self.document.problems.append(((*key, name), "given twice"))
            own[name] = self.value(value_node, (*key, name), depth + 1)
        return merged | own
