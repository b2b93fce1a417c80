"""SQL that takes web addresses apart."""

from appusage_cli.core.util.sql import literal

SITE = r"^https?://(?:[^/?#]*@)?(?:www\.)?(\[[^\]]+\]|[^/?#:]+)"


def site_sql(url: str) -> str:
    """The host without `www.`. Null for what is not on the web, such as `chrome://settings`."""
    return f"nullif(regexp_extract(lower({url}), {literal(SITE)}, 1), '')"


def unescaped_sql(text: str) -> str:
    """With `%C3%A9` as `é`. Escapes that make no text stay as they are."""
    return f"if(contains({text}, '%'), coalesce(try(url_decode({text})), {text}), {text})"
