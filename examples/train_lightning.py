"""Trains the same model with Lightning: python examples/train_lightning.py ROOT"""

import argparse
from pathlib import Path
from typing import Any

import lightning
import torch
from model import Predictor, likelihood_loss
from torch.utils.data import DataLoader

import bevraster as br


class Task(lightning.LightningModule):
    def __init__(self, rasterizer: br.GPURasterizer, width: int) -> None:
        super().__init__()
        params = rasterizer.cfg.model_params
        self.rasterizer = rasterizer
        self.model = Predictor(
            rasterizer.num_channels(), params.future_num_frames, params.step_time, width=width
        )

    # This hook and the DataLoader's collate_fn are all that bevraster needs.
    def on_after_batch_transfer(self, batch: dict[str, Any], index: int) -> dict[str, Any]:
        return {**batch, "image": self.rasterizer.draw(batch)}

    def training_step(self, batch: dict[str, Any], index: int) -> torch.Tensor:
        loss = likelihood_loss(*self.model(batch["image"], batch["history_velocities"]), batch)
        self.log("loss", loss.mean(), prog_bar=True, batch_size=len(loss))
        return loss.mean()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), 1e-3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="with scenes/train.zarr")
    parser.add_argument("--config", default="semantic", help="a YAML file or a preset")
    parser.add_argument("--out", type=Path, default=Path("runs/lightning"))
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--width", type=int, default=64)
    args = parser.parse_args()

    cfg = br.load_config(args.config)
    rasterizer = br.GPURasterizer(cfg, args.root)
    dataset = br.AgentDataset(cfg, args.root / "scenes/train.zarr", rasterizer)
    loader = DataLoader(dataset, 64, shuffle=True, num_workers=1, collate_fn=br.collate)
    trainer = lightning.Trainer(max_steps=args.steps, default_root_dir=args.out)
    trainer.fit(Task(rasterizer, args.width), loader)
    print(f"step {trainer.global_step}: loss {trainer.callback_metrics['loss']:.1f}")


if __name__ == "__main__":
    main()
