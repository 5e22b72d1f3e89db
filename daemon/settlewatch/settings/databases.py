"""Tell a database's file name from its URL, and refuse what is neither.

Such text can hold a password, so no message repeats it.
"""

import re
from urllib.parse import urlencode

_URL = re.compile(r"(?P<scheme>[a-z][\w+]*)://(?P<authority>[^/?]*)(?P<rest>.*)", re.DOTALL)
_HOST = re.compile(r"(?:\[(?P<ipv6>[^\]]+)\]|(?P<name>[^:@\[\]]*))(?::(?P<port>\d*))?")
_MEANT_FOR_A_SERVER = re.compile(
    r"://|:.*@|^\W*(?:postgres|pgsql|sqlite|jdbc)[\w+]*:"
    r"|\b(?:host|hostaddr|dbname|database|user|password|pwd|service|server|dsn)\s*=",
    re.IGNORECASE,
)


def store_url(database: str) -> str | None:
    """Return the store's URL, or None if `database` names a file. Raise ValueError if neither."""
    if found := _URL.fullmatch(database):
        if found["scheme"].partition("+")[0] not in ("postgresql", "postgres", "sqlite"):
            raise ValueError("the store must be a SQLite file or a postgresql:// URL")
        return sqlalchemy_url(database)
    if _MEANT_FOR_A_SERVER.search(database):
        raise ValueError(
            "this looks like a server's address but is no URL; write postgresql://user@host/name"
        )
    return None


def sqlalchemy_url(text: str) -> str:
    """Rewrite the forms of libpq that SQLAlchemy lacks: `postgres://` and a list of hosts."""
    found = _URL.fullmatch(text)
    if found is None:
        raise ValueError("this is not a URL such as postgresql://user@host/name")
    login, at, servers = found["authority"].rpartition("@")
    is_postgres = found["scheme"].startswith("postgres")
    hosts = [_HOST.fullmatch(server) for server in servers.split(",")]
    # A / or ? in the password ends the authority early, and leaves the @ in the rest.
    is_cut = ":" in servers and not at and "@" in found["rest"]
    if "@" in login or is_cut or (is_postgres and not all(hosts)):
        raise ValueError(
            "the URL cannot be parsed; in a password, write @ as %40, / as %2F and ? as %3F"
        )
    scheme = re.sub(r"^postgres\b", "postgresql", found["scheme"])
    if not is_postgres or len(hosts) == 1:
        return f"{scheme}://{found['authority']}{found['rest']}"
    listed = {
        "host": ",".join(host["ipv6"] or host["name"] for host in hosts if host),
        "port": ",".join(host["port"] or "5432" for host in hosts if host),
    }
    joint = "&" if "?" in found["rest"] else "?"
    return f"{scheme}://{login}{at}{found['rest']}{joint}{urlencode(listed)}"
