"""One call that sets attacks against victims against defences, and one that ranks suspects."""

from jaxpoison.audit.config import Config
from jaxpoison.audit.result import Audit
from jaxpoison.audit.scanning import scan
from jaxpoison.audit.study import run

__all__ = ["Audit", "Config", "run", "scan"]
