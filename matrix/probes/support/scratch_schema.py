"""A helper process: make a scratch schema, print its address, and drop it when input ends."""

import os
import re
import sys
import uuid

import psycopg
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict, make_conninfo


def _settings() -> dict[str, str]:
    address = re.sub(r"^(postgres(?:ql)?)\+\w+://", r"\1://", os.environ["PROBE_DATABASE"].strip())
    # libpq quotes what it cannot parse, and takes the end of a password with an @ or a / in it
    # for the host or the database. Neither may be printed.
    try:
        given = {key: str(value) for key, value in conninfo_to_dict(address).items()}
        after_the_user = re.sub(r"^\w+://([^@/]*@)?", "", address).partition("?")[0]
        is_misread = "://" in address and "@" in after_the_user  # a name's own @ is written %40
        if not is_misread and re.fullmatch(r"[\d,]*", given.get("port", "")):
            return {"connect_timeout": "10", **given}
    except psycopg.Error:
        pass
    sys.exit("not a valid PostgreSQL URI. Percent-encode any @, / or % in its password")


def main() -> None:
    settings, name = _settings(), f"langgraph_dst_{uuid.uuid4().hex}"
    server = make_conninfo("", **settings)
    options = f"{settings.get('options', '')} -c search_path={name}".strip()
    scratch = make_conninfo(server, options=options)

    def execute(statement: sql.SQL) -> None:
        with psycopg.connect(server, autocommit=True) as connection:
            connection.execute(statement.format(sql.Identifier(name)))

    try:
        execute(sql.SQL("CREATE SCHEMA {}"))
        try:
            with psycopg.connect(scratch) as connection:
                if connection.execute("SELECT current_schema()").fetchone() != (name,):
                    sys.exit("the server ignores search_path, as a pooler may. Connect directly")
            print(scratch, flush=True)
            sys.stdin.read()
        finally:
            execute(sql.SQL("DROP SCHEMA {} CASCADE"))
    except psycopg.Error as error:
        sys.exit(str(error).splitlines()[0])


if __name__ == "__main__":
    main()
