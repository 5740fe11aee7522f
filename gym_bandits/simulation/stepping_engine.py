"""The engine that steps real envs: for models, other libraries' agents, and wrapped envs."""

from collections.abc import Iterator, Sequence
from typing import Any

from gym_bandits.simulation.blocks import Block, Engine, Measures, Span, StopFlag
from gym_bandits.simulation.episodes import Episode, Episodes, SubEnvs
from gym_bandits.simulation.recording import PlainRecording
from gym_bandits.simulation.starters import Starter


class SteppingEngine(Engine):
    def __init__(self, starter: Starter, measures: Measures) -> None:
        self.starter, self._measures = starter, measures
        self.name, self.block_runs = starter.engine, starter.block_runs
        self.blocks_at_once = max(starter.at_once // starter.block_runs, 1)

    def play(self, envs: Episodes | SubEnvs, first: int, count: int) -> Iterator[Any]:
        """The one loop over real envs. It gives the agent after each step."""
        agent = self.starter.start(first, count)
        while not envs.over:
            envs.step(agent.select(envs))
            agent.update(envs)
            yield agent

    def run(self, first: int, count: int, stop: StopFlag) -> Block:
        return self.run_spans([(first, count)], stop)[0]

    def run_spans(self, spans: Sequence[Span], stop: StopFlag) -> list[Block]:
        """The spans follow on from each other, so a group of runs may reach across them."""
        source, seed, at_once = self.starter.source, self.starter.seed, self.starter.at_once
        recordings = [PlainRecording(source.problem, self._measures, seed, *span) for span in spans]
        runs = [
            (first + lane, recording, lane)
            for (first, count), recording in zip(spans, recordings, strict=True)
            for lane in range(count)
        ]
        require_no_state = self._state_check()
        for start in range(0, len(runs), at_once):
            group = runs[start : start + at_once]
            first, recording, lane = group[0]
            if self.name == "batched" and source.wrapped is None:
                envs: Any = SubEnvs(source, seed, first, recording)
            else:
                envs = Episodes(Episode(source, seed, *run) for run in group)
            steps = self.play(envs, first, len(group))
            if self._measures.stopping:
                self._measures.stopping.play(steps, self.starter.prepared, envs[0], recording, lane)
            for _ in steps:
                pass
            if start in (0, len(runs) - 1):
                require_no_state()
        return [recording.block() for recording in recordings]

    def opening(self, runs: int, steps: int) -> list[tuple[float, int]]:
        """The rewards and arms of the first steps of the first runs, to tell if they repeat."""
        source, seed, at_once = self.starter.source, self.starter.seed, self.starter.at_once
        played, require_no_state = [], self._state_check()
        for first in range(0, runs, at_once):
            group = range(first, min(first + at_once, runs))
            envs = Episodes(Episode(source, seed, run) for run in group)
            for step, _ in enumerate(self.play(envs, first, len(envs)), 1):
                played += [(e.reward, e.core.last_arm) for e in envs if e.steps == step]
                # Checkpoints hold a digest of these, so what counts as a step must not change.
                reached = max(episode.core.steps for episode in envs)
                if (step if self.name == "batched" else reached) >= steps:
                    break
            for episode in envs:
                episode.env.close()
        require_no_state()
        return played

    def _state_check(self) -> Any:
        prepared = self.starter.prepared
        return prepared.watch_for_state() if prepared else lambda: None
