"""Finding out, by trying, whether a network's steps go faster on one thread or on several.

Threads that share a step pass its numbers between their cores' caches. What that costs depends on
where the cores lie, which a virtual machine can change at any moment: a step of 20 µs may take
14 or 44. The results are the same either way.
"""

import math

TRIAL_EVERY = 64  # times as long as the last trial took


class Sharing:
    def __init__(self) -> None:
        self._seconds_a_row = {False: math.inf, True: math.inf}
        self._trials = [False, True, True]  # the first shared one also starts the threads
        self._until_next_trial = 0.0

    @property
    def on_trial(self) -> bool:
        """If so, the next call should be a short one."""
        return bool(self._trials)

    @property
    def shares(self) -> bool:
        """Whether the next call should use all the threads."""
        if self._trials:
            return self._trials[0]
        return self._seconds_a_row[True] < self._seconds_a_row[False]

    def record(self, n_rows: int, seconds: float) -> None:
        """Take note of that call."""
        shared = self.shares
        self._seconds_a_row[shared] = seconds / n_rows
        self._until_next_trial -= seconds
        if self._trials:
            self._trials.pop(0)
            self._until_next_trial = TRIAL_EVERY * seconds
        elif self._until_next_trial < 0:
            self._trials.append(not self.shares)
