"""Whether a finding quotes the site that a study's criterion names."""

from ledger.core.format.study import is_short


def quotes_site(file: bytes, quote: bytes, site: bytes) -> bool:
    return is_short(quote) and overlap(file, quote, site)


def overlap(file: bytes, quote: bytes, site: bytes) -> bool:
    """Tell whether a quote shares some text with the site that is not just white space.

    Both must occur exactly once in `file`, or it would be open which place is meant.
    """
    at, site_at = file.find(quote), file.find(site)
    if -1 in (at, site_at) or (at, site_at) != (file.rfind(quote), file.rfind(site)):
        return False
    return bool(file[max(at, site_at) : min(at + len(quote), site_at + len(site))].strip())
