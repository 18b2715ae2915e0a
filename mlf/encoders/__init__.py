"""Pretrained text encoders. Only `modules` and `fine_tuning` import torch as they load."""
