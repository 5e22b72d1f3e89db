"""`settlewatch token`"""

from datetime import timedelta
from enum import StrEnum
from typing import Annotated

import typer

from settlewatch.cli.options import By, Config, Format, Style, open_context, signature
from settlewatch.cli.output import Column, say, show
from settlewatch.wording import counted

app = typer.Typer(
    help="Manage the tokens that open the page and the API.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The holder, as the audit trail shows.")]
Days = Annotated[
    int, typer.Option(min=1, max=36_500, metavar="N", help="It expires this many days from now.")
]
NoExpiry = Annotated[bool, typer.Option("--no-expiry", help="It works until it is revoked.")]

_DAYS = 365
_COLUMNS = (
    Column("Name", "name"),
    Column("Role", "role"),
    Column("Created", "created_at"),
    Column("Expires", "expires_at"),
    Column("Revoked", "revoked_at"),
    Column("State", "state"),
)


class Role(StrEnum):
    ANALYST = "analyst"
    READ_ONLY = "read-only"
    PUSH = "push"


@app.command()
def create(
    name: Name,
    role: Annotated[
        Role, typer.Option(help="Only an analyst records checks. `push` only sends prices.")
    ] = Role.ANALYST,
    days: Days = _DAYS,
    no_expiry: NoExpiry = False,
    by: By = None,
    config: Config = None,
) -> None:
    """Print a new token. It is shown only this once."""
    from settlewatch.service.tokens import create_token

    lifetime = None if no_expiry else timedelta(days)
    with open_context(config, create=True) as context:
        typer.echo(create_token(context, name, role.value, signature(by, None), lifetime))
    say(
        f"This is {name}'s {role} token for {context.store.name}. Paste it into the page's login"
        " form, or send it as `Authorization: Bearer TOKEN`. It cannot be shown again."
        f" {_expiry(lifetime)}",
        err=True,
    )


@app.command("list")
def list_tokens(style: Format = Style.TABLE, config: Config = None) -> None:
    """List who has or had a token."""
    from settlewatch.service.tokens import token_rows

    with open_context(config) as context:
        rows = token_rows(context)
    show(rows, style, _COLUMNS, empty="No tokens yet. `settlewatch token create NAME` makes one.")


@app.command()
def renew(
    name: Name,
    days: Days = _DAYS,
    no_expiry: NoExpiry = False,
    by: By = None,
    config: Config = None,
) -> None:
    """Set when a token expires. The token itself stays the same."""
    from settlewatch.service.tokens import renew_token

    lifetime = None if no_expiry else timedelta(days)
    with open_context(config) as context:
        renew_token(context, name, signature(by, None), lifetime)
    say(f"Renewed {name}'s token. {_expiry(lifetime)}")


@app.command()
def revoke(name: Name, by: By = None, config: Config = None) -> None:
    """End a token at once, and log its holder out."""
    from settlewatch.service.tokens import revoke_token

    with open_context(config) as context:
        revoke_token(context, name, signature(by, None))
    say(f"Revoked {name}'s token.")


def _expiry(lifetime: timedelta | None) -> str:
    return f"It expires in {counted(lifetime.days, 'day')}." if lifetime else "It never expires."
