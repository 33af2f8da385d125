"""Launches as fast as it can, and then only computes."""

import time

import stand_in


def launch_much():
    name, end = stand_in.kept("quick"), time.monotonic() + 0.2
    while time.monotonic() < end:
        stand_in.cuda.fake_launch(name, stand_in.DURATION, False)
        sum(range(500))


def compute():
    end = time.monotonic() + 0.2
    while time.monotonic() < end:
        sum(range(500))


launch_much()
compute()
stand_in.finish()
