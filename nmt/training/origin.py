"""What a start begins from: its data, and an earlier run or a parent model. Nothing here writes to the run's folder.

Each rank does this before the ranks connect, so that a long preparation cannot make a collective time out.
"""

from dataclasses import dataclass
from pathlib import Path

from nmt.checkpoints.folder import SavedModel
from nmt.config import Config
from nmt.data.prepare import Prepared, fill_cache, open_prepared, prepare
from nmt.errors import UserError
from nmt.text.tokeniser import Tokenisers
from nmt.training.parent import read_parent
from nmt.training.run_folder import continuing, read_record, require_same_data
from nmt.training.state import newest_whole
from nmt.training.stopping import Stopper


@dataclass(frozen=True)
class Origin:
    config: Config
    data: Prepared
    run: Path | None  # the run to continue: in run.dir, or else in run.resume_from
    parent: SavedModel | None  # the model that a new run starts from


def find_origin(config: Config, stopper: Stopper) -> Origin:
    run = Path(config.run.dir)
    record, parent, tokenisers = read_record(run), None, None
    if not record and config.run.resume_from:
        run = Path(config.run.resume_from)
        if not (run / "run.json").is_file() or not (record := read_record(run)):
            raise UserError(f"run.resume_from={run} is not a run with a checkpoint. Give the folder with run.json.")
    if record:
        config = continuing(config, record)
        tokenisers = Tokenisers.load(newest_whole(run), config.tokenizer.source_bos)
    elif (parent := read_parent(config)) and config.run.init_from:
        tokenisers = Tokenisers(parent.tokenisers.source, parent.tokenisers.target, config.tokenizer.source_bos)
    if config.run.max_time:
        data = open_prepared(stopper.within_time(lambda: fill_cache(config, tokenisers)), config)
    else:
        data = prepare(config, tokenisers)
    if record:
        require_same_data(config, record, data.digest)
    return Origin(config, data, run if record else None, parent)
