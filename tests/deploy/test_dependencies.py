"""What the source asks of its libraries. `make test-oldest` runs this on their lower bounds."""

import ast
import importlib
import re

from tests.conftest import REPOSITORY

SOURCES = [*(REPOSITORY / "daemon").rglob("*.py"), *(REPOSITORY / "migrations").rglob("*.py")]
NEWER_THAN_SQLITE_3_34 = re.compile(
    r"\.returning\(|\bRETURNING\b|\bop\.drop_column|DROP COLUMN|AS MATERIALIZED|->>|unixepoch\("
    r"|(RIGHT|FULL)( OUTER)? JOIN|full=True|IS (NOT )?DISTINCT FROM|sqlite_strict"
    r"|func\.(sqrt|ln|log|exp|pow|power|floor|ceil|concat|string_agg)\("
)


def test_every_name_imported_from_a_library_exists_even_if_imported_late():
    nodes = [node for file in SOURCES for node in ast.walk(ast.parse(file.read_text()))]
    wanted = {
        (node.module, alias.name)
        for node in nodes
        if isinstance(node, ast.ImportFrom) and not node.module.startswith(("settlewatch", "_"))
        for alias in node.names
    }
    assert ("prometheus_client", "generate_latest") in wanted
    for module, name in sorted(wanted):
        if not hasattr(importlib.import_module(module), name):
            importlib.import_module(f"{module}.{name}")


def test_no_sql_is_newer_than_the_sqlite_of_rhel_9():
    assert [file for file in SOURCES if NEWER_THAN_SQLITE_3_34.search(file.read_text())] == []
