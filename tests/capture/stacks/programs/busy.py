"""Each step is a burst of launches, and then a pause about as long as a sampling period."""

import time

import stand_in


def launch():
    for _ in range(40):
        stand_in.cuda.fake_launch(stand_in.kept("quick"), stand_in.DURATION, False)


def prepare():
    end = time.monotonic() + 0.002
    while time.monotonic() < end:
        pass


for _ in range(200):
    launch()
    prepare()
stand_in.finish()
