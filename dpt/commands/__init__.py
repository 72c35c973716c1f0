"""The commands, as functions. Each checks its input before any long work.

Repeating a call continues it. Slow imports wait until the checks have passed.
"""

from dpt.commands.act import act as act
from dpt.commands.benchmark import benchmark as benchmark
from dpt.commands.compare import compare as compare
from dpt.commands.evaluate import evaluate as evaluate
from dpt.commands.finetune import finetune as finetune
from dpt.commands.generate import generate as generate
from dpt.commands.learn import learn as learn
from dpt.commands.offline import offline as offline
from dpt.commands.record import record as record
from dpt.commands.replay import replay as replay
from dpt.commands.report import report as report
from dpt.commands.run import run as run
from dpt.commands.shift import shift as shift
from dpt.commands.train import train as train
from dpt.config.loading import load_recipe as load_recipe
