from . import accounting as accounting
from . import anonymise as anonymise
from . import app as app
from . import audit as audit
from . import dossier as dossier
from . import generation as generation
from . import ledger as ledger
from . import opacus as opacus
from . import report as report
from . import sklearn as sklearn
from . import statistics as statistics
from . import synthesis as synthesis
from . import tables as tables
from . import training as training
from .core.errors import InputError as InputError
from .core.errors import LeakspanError as LeakspanError
from .core.errors import PrivacyError as PrivacyError
from .core.guarantee import Adjacency as Adjacency
from .core.guarantee import Evidence as Evidence
from .core.guarantee import Guarantee as Guarantee
from .core.guarantee import Span as Span
from .core.progress import Progress as Progress
from .core.progress import showing_progress as showing_progress
from .synthesis.markers import budget_left as budget_left
from .synthesis.runtime import laplace as laplace

__version__: str
