from .preview import GenerationPreview as GenerationPreview
from .preview import preview_generation as preview_generation
from .release import generate as generate
from .release import more_rows as more_rows
from .results import SyntheticTable as SyntheticTable
