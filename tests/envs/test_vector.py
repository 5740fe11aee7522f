"""The native vector envs, step for step against the single env."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

import gym_bandits as gb
from agents import BRP, EXP3, FollowTheLeader, LaiUCB, Thompson
from tests.helpers import EVERY_ARM, IDS

CASES = [(name, {"dt": 0.3} if "Diffusion" in name else {"horizon": 4}) for name in IDS] + [
    ("gym_bandits/SubGaussian-v0", {"arms": EVERY_ARM, "horizon": 4, "feedback": "full"}),
    ("gym_bandits/SubGaussian-v0", {"arms": EVERY_ARM, "horizon": 7, "batch_size": 2}),
    ("gym_bandits/TenArmedBernoulli-v0", {"horizon": 90, "batch_size": 40}),
    ("gym_bandits/CloseArms-v0", {"horizon": 4, "observation": "centered", "reward": "gap"}),
    ("gym_bandits/CloseArms-v0", {"horizon": 4, "observation": "last"}),
    ("gym_bandits/Switching-v0", {"horizon": 23, "batch_size": 3, "feedback": "full", "delay": 4}),
    ("gym_bandits/Restless-v0", {"horizon": 11, "batch_size": 2, "update_every": 3, "delay": 1}),
    ("gym_bandits/CloseArms-v0", {"horizon": 6, "observation": "last", "delay": 2}),
    ("gym_bandits/Diffusion-v0", {"dt": 0.15, "change": "RandomWalk(1)", "variances": [1, 2]}),
    ("gym_bandits/Bandit-v0", {"arms": ["Poisson(3)", "Pareto", "StudentT"], "horizon": 5}),
]


def sub_env_info(info, lane):
    return {key: info[key][lane] for key in info if key[0] != "_" and info[f"_{key}"][lane]}


def assert_close(left, right):
    if isinstance(left, dict):
        assert left.keys() == right.keys()
        left, right = list(left.values()), [right[key] for key in left]
    if isinstance(left, tuple | list):
        for pair in zip(left, right, strict=True):
            assert_close(*pair)
    else:
        np.testing.assert_allclose(left, right, rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(("env_id", "arguments"), CASES)
def test_each_sub_env_is_the_single_env(env_id, arguments, mode):
    count, rng = 3, np.random.default_rng(0)
    envs = gym.make_vec(env_id, count, autoreset_mode=mode, **arguments)
    singles, runs = [gym.make(env_id, **arguments) for _ in range(count)], list(range(-count, 0))
    assert envs.metadata["autoreset_mode"] == mode

    def next_run(lane):
        runs[lane] += count
        return singles[lane].reset(seed=9, options={"run": runs[lane]})

    def check_reset(answer, lanes):
        for lane in lanes:
            assert_close((answer[0][lane], sub_env_info(answer[1], lane)), next_run(lane))

    check_reset(envs.reset(seed=9), range(count))
    ended = np.zeros(count, bool)
    for step in range(14):
        # The reset at step 1 puts the sub-envs out of step with each other.
        mask = np.array([False, True, False]) if step == 1 else ended
        if step == 1 or (mode == AutoresetMode.DISABLED and ended.any()):
            check_reset(envs.reset(options={"reset_mask": mask}), np.flatnonzero(mask))
        actions = rng.integers(envs.single_action_space.n, size=count)
        *arrays, info = envs.step(actions)
        assert arrays[0] in envs.observation_space
        for lane in range(count):
            got = [*(array[lane] for array in arrays)]
            if mode == AutoresetMode.NEXT_STEP and ended[lane]:
                observation, own_info = next_run(lane)
                expected = [observation, 0.0, False, False]
            else:
                *expected, own_info = singles[lane].step(actions[lane])
            if mode == AutoresetMode.SAME_STEP and expected[2]:
                assert_close(info["final_obs"][lane], expected[0])
                assert_close(sub_env_info(info["final_info"], lane), own_info)
                expected[0], own_info = next_run(lane)
            lane_info = sub_env_info({k: v for k, v in info.items() if "final" not in k}, lane)
            assert_close((got, lane_info), (expected, own_info))
        ended = arrays[2]


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("limit", [None, 2, 3, 4])  # an episode has three steps
def test_seed_lists_and_step_limits_work_as_in_gymnasiums_vector_env(limit, mode):
    arguments = {"horizon": 5, "batch_size": 2, "reward": "gap", "max_episode_steps": limit}
    name, rng = "gym_bandits/CloseArms-v0", np.random.default_rng(0)
    ours = gym.make_vec(name, 3, autoreset_mode=mode, **arguments)
    theirs = gym.make_vec(name, 3, "sync", {"autoreset_mode": mode}, **arguments)

    def by_lane(info):
        final = info.pop("final_info", None)
        return [sub_env_info(info, lane) for lane in range(3)], by_lane(final) if final else []

    def same(call):
        (*got, info), (*expected, own_info) = call(ours), call(theirs)
        assert info["run"].dtype == own_info["run"].dtype
        assert_close((got, by_lane(info)), (expected, by_lane(own_info)))
        return got

    same(lambda envs: envs.reset(seed=[1, 2**64 - 1, 1]))
    for step in range(10):
        actions = rng.integers(2, size=3)
        ended = np.logical_or(*same(lambda envs, actions=actions: envs.step(actions))[2:])
        if mode == AutoresetMode.DISABLED and ended.any():
            same(lambda envs, ended=ended: envs.reset(options={"reset_mask": ended}))
        if step == 3:
            mask = np.array([False, True, True])
            same(
                lambda envs, mask=mask: envs.reset(seed=[4, 5, None], options={"reset_mask": mask})
            )
    same(lambda envs: envs.reset(options={"run": 7}))


def test_one_seed_with_a_mask_reseeds_only_those_sub_envs():
    envs, old, new = (gym.make_vec("gym_bandits/CloseArms-v0", 2, horizon=2) for _ in range(3))
    for each, seed in [(envs, 0), (old, 0), (new, 5)]:
        each.reset(seed=seed)
    envs.step([0, 0]), old.step([0, 0])
    envs.reset(seed=5, options={"reset_mask": np.array([False, True])})
    for _ in range(6):
        got, first, second = (each.step([1, 1])[1] for each in (envs, old, new))
        assert got.tolist() == [first[0], second[1]]


def test_sub_envs_get_different_instances():
    means = gym.make_vec("gym_bandits/TenArmed-v0", 50).reset(seed=0)[1]["means"]
    assert len(np.unique(means)) == means.size


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    ("policy", "name", "arguments"),
    [
        (LaiUCB(), "Diffusion", {"dt": 0.07}),
        (Thompson(), "CloseArms", {"horizon": 30, "batch_size": 4}),
        (BRP(), "CloseArms", {"horizon": 15}),
        (EXP3(), "TenArmedBernoulli", {"horizon": 15}),
        (FollowTheLeader(), "SubGaussian", {"horizon": 15, "feedback": "full"}),
    ],
)
def test_our_agents_drive_a_vector_env(policy, name, arguments, mode):
    env_id = f"gym_bandits/{name}-v0"
    envs = gym.make_vec(env_id, 5, autoreset_mode=mode, **arguments)
    agent, regrets = policy.start(**envs.unwrapped.setting, seed=4), []
    envs.reset(seed=4)
    while len(regrets) < 15:
        arms = agent.select()
        _, rewards, ended, _, info = envs.step(arms)
        info = info.get("final_info", info)
        agent.update(arms, rewards, rewards=info.get("rewards"))
        regrets.extend(info["regret"][ended])
        if mode == AutoresetMode.DISABLED and ended.any():
            envs.reset(options={"reset_mask": ended})
            agent.reset(ended)
    assert regrets == pytest.approx(
        gb.evaluate(policy, gym.make(env_id, **arguments), 15, 4).regrets
    )


def test_gymnasiums_vector_wrappers_work():
    envs = gym.make_vec("gym_bandits/Gaussian-v0", 2, means=[1, 2], variances=0, horizon=2)
    envs = gym.wrappers.vector.RecordEpisodeStatistics(envs)
    envs.reset(seed=0)
    infos = [envs.step(np.array([0, 1]))[4] for _ in range(5)]
    assert infos[1]["episode"]["r"].tolist() == infos[4]["episode"]["r"].tolist() == [2, 4]


def test_misuse():
    envs = gym.make_vec("gym_bandits/Gaussian-v0", 2, horizon=1, autoreset_mode="Disabled")
    with pytest.raises(ValueError, match="reset"):
        envs.step([0, 0])
    envs.reset(seed=0)
    with pytest.raises(ValueError, match="from 0 to 1, got -1"):
        envs.step([0, -1])
    with pytest.raises(TypeError, match="2 whole numbers"):
        envs.step([0.5, 1])
    envs.step([0, 1])
    with pytest.raises(ValueError, match="sub-env 0 has ended"):
        envs.step([0, 1])
    with pytest.raises(ValueError, match=r"seed must be .* each of the 2 sub-envs, got 3"):
        envs.reset(seed=[1, 2, 3])
    with pytest.raises(ValueError, match=r"seed\[1\] must be"):
        envs.reset(seed=[1, -2])
    with pytest.raises(ValueError, match="max_episode_steps must be"):
        gym.make_vec("gym_bandits/Gaussian-v0", 2, max_episode_steps=0)
    with pytest.raises(ValueError, match="would miss those of max_episode_steps"):
        Thompson().start(**gym.make_vec("gym_bandits/Gaussian-v0", 2, max_episode_steps=3).setting)
    with pytest.raises(ValueError, match="num_envs"):
        gym.make_vec("gym_bandits/Gaussian-v0", 10**9)


@pytest.mark.parametrize("name", ["TenArmed-v0", "Linear-v0"])
def test_a_last_pull_is_judged_by_its_own_episodes_means(name):
    envs = gym.make_vec(f"gym_bandits/{name}", 8, horizon=1, autoreset_mode="SameStep")
    envs.step(envs.reset(seed=0)[1]["means"].argmax(axis=1))
    assert envs.on_best.all()
