"""Turn an address from an application's settings into one that libpq takes."""

import re
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from .database import CommandError

# libpq's own complaint about a malformed address may quote the password, so it is not shown.
_MALFORMED = (
    "not a valid PostgreSQL URI. Percent-encode any @, / or % in its password, "
    "and check its options"
)
_URI = re.compile(
    r"postgres(?:ql)?(?:\+\w+)?://(?P<user>[^@/]*@)?(?P<place>[^?]*)(?:\?(?P<query>.*))?",
    re.IGNORECASE | re.DOTALL,
)
_HOST_AND_PORT = re.compile(r"[^:,]+:\d+")
# SQLAlchemy writes a space as +. To libpq it is a plus, which makes no sense in these two places.
_OPTIONS_WITH_PLUS = re.compile(r"options=.*(-c\+|\+-)")
# What other drivers say of their pools, caches and timeouts.
_NO_MEANING_HERE = {
    *("pgbouncer", "supa", "async_fallback", "connection_limit", "pool_timeout", "pool_size"),
    *("min_size", "max_size", "pool_max_conns", "pool_min_conns", "pool_mode"),
    *("prepared_statement_cache_size", "statement_cache_size"),
    *("prepare_threshold", "preparethreshold", "timeout", "command_timeout", "socket_timeout"),
}
_SCHEMA = ("schema", "currentschema", "search_path")
_TLS_WEAKEST_FIRST = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
_SSL_MODES = {mode: mode for mode in _TLS_WEAKEST_FIRST}
_TLS = {
    "sslmode": _SSL_MODES | {"no-verify": "require"},
    "ssl": _SSL_MODES | {"true": "require", "1": "require", "false": "disable", "0": "disable"},
    "sslaccept": {"strict": "verify-full", "accept_invalid_certs": "prefer"},
}


def _hosts_and_ports(hosts: list[str]) -> dict[str, str]:
    """Take apart SQLAlchemy's `host=HOST:PORT`, which may come more than once."""
    if not any(map(_HOST_AND_PORT.fullmatch, hosts)):
        return {"host": hosts[-1]} if hosts else {}
    names, _, ports = zip(*(host.partition(":") for host in hosts), strict=True)
    return {"host": ",".join(names), "port": ",".join(ports)}


def _translate(query: str) -> tuple[dict[str, str], str]:
    """libpq's settings, and the schema. Of several TLS modes, the strongest counts."""
    known = {option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults()}
    settings, schema, modes, hosts = {}, "", [], []
    for pair in filter(None, query.split("&")):
        if _OPTIONS_WITH_PLUS.match(pair):
            pair = pair.replace("+", "%20")
        name, equals, value = map(unquote, pair.partition("="))
        if not equals or not re.fullmatch(r"[\w.-]+", name):
            raise CommandError(_MALFORMED)
        if name.lower() in _TLS:
            choices = _TLS[name.lower()]
            if value.lower() not in choices:
                raise CommandError(
                    f"the URI's option {name!r} must be one of: {', '.join(choices)}"
                )
            modes.append(choices[value.lower()])
        elif name == "requiressl":  # libpq's own old spelling
            modes.append("require" if value == "1" else "prefer")
        elif name.lower() in _SCHEMA:
            schema = value
        elif name == "host":
            hosts.append(value)
        elif name in known:
            settings[name] = value
        elif name.lower() not in _NO_MEANING_HERE:
            if "@" in pair:  # perhaps a piece of the password
                raise CommandError(_MALFORMED)
            raise CommandError(
                f"libpq has no option {name!r}. Remove it, or use libpq's name for it"
            )
    if modes:
        settings["sslmode"] = max(modes, key=_TLS_WEAKEST_FIRST.index)
    return settings | _hosts_and_ports(hosts), schema


def parse(address: str) -> tuple[str, str]:
    """The connection string, and the schema that the address names, if it does."""
    query = ""
    if uri := _URI.fullmatch(address):
        # With a bare @ or / in the password, part of it is taken for the host or the database.
        if "@" in uri["place"]:
            raise CommandError(_MALFORMED)
        address, query = f"postgresql://{uri['user'] or ''}{uri['place']}", uri["query"] or ""
    try:
        settings = {name: str(value) for name, value in conninfo_to_dict(address).items()}
        if not re.fullmatch(r"[\d,]*", settings.get("port", "")):
            raise CommandError(_MALFORMED)
        options, schema = _translate(query)
        return make_conninfo("", **{"connect_timeout": "10", **settings, **options}), schema
    except (psycopg.Error, UnicodeError):
        raise CommandError(_MALFORMED) from None


def without_passwords(address: str) -> str:
    """Remove the passwords from an address that `parse` takes. The rest of a URI stays as typed."""
    defaults = psycopg.pq.Conninfo.get_defaults()
    secrets = {option.keyword.decode() for option in defaults if option.dispchar == b"*"}
    secrets |= {"scram_client_key", "scram_server_key"}
    if not (uri := _URI.fullmatch(address)):
        settings = conninfo_to_dict(address)
        kept = {name: value for name, value in settings.items() if name not in secrets}
        return address if kept == settings else make_conninfo("", **kept)
    user = re.sub(r"(?s):.*", "@", uri["user"] or "")
    pairs = (uri["query"] or "").split("&")
    query = "&".join(one for one in pairs if unquote(one.partition("=")[0]) not in secrets)
    return f"{address.partition('://')[0]}://{user}{uri['place']}{'?' if query else ''}{query}"
