"""`hexjax bench`, with its figures kept.

python experiments/training_speed.py zork1 --steps 100000 [--model.text-encoder carried]
"""

import dataclasses
from typing import Annotated

import tyro
from recording import record

import hexjax
from runjax.devices import prepare_process


def main(
    game: str, /, config: Annotated[hexjax.TrainConfig, tyro.conf.arg(name="")], name: str = ""
) -> None:
    prepare_process()
    figures = dataclasses.asdict(hexjax.bench(game, config, progress=True))
    name = name or config.model.text_encoder
    record(f"{game}_speed_{name}", config=dataclasses.asdict(config), **figures)


if __name__ == "__main__":
    tyro.cli(main)
