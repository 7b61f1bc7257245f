"""What each metric means, and what a bad curve looks like."""

from pydantic import BaseModel

from rlyard_schemas.metrics import Metric


class Meaning(BaseModel):
    name: str
    meaning: str
    warning_sign: str


_WORDS = {
    Metric.EPISODE_RETURN: (
        "The total reward of the training episodes that ended, with exploration on.",
        "Flat from the start, or a collapse after a rise.",
    ),
    Metric.EPISODE_LENGTH: (
        "The number of steps in those episodes.",
        "Always at the time limit, in a task that should be finished.",
    ),
    Metric.EVAL_RETURN_MEAN: (
        "The policy's total reward, averaged over an evaluation's episodes.",
        "Flat, falling, or far below the training return.",
    ),
    Metric.EVAL_RETURN_STD: (
        "How much an evaluation's episodes differ in total reward.",
        "Large beside the mean: the policy works only from some starts.",
    ),
    Metric.EVAL_OBJECTIVE: (
        "The figure in evaluation.objective, averaged over an evaluation's episodes.",
        "Flat or worsening while the return rises: the reward pays for something else.",
    ),
    Metric.EVAL_STAGE_SCORE: (
        "The objective, or else the return, at the stage that a curriculum has reached.",
        "Flat, short of the stage's mark.",
    ),
    Metric.EVAL_LENGTH_MEAN: (
        "The mean number of steps in an evaluation's episodes.",
        "Always at the cut-off: the policy may be stuck in a loop.",
    ),
    Metric.EVAL_LOST_EPISODES: (
        "An evaluation's episodes that a fault ended. They are not in its means.",
        "Many: the policy may cause the faults.",
    ),
    Metric.RESTARTS: (
        "The faults of the environment so far.",
        "Rising ever faster.",
    ),
    Metric.POLICY_LOSS: (
        "What the actor descends. Its level says little about progress.",
        "Spikes that keep growing.",
    ),
    Metric.VALUE_LOSS: (
        "The critic's mean squared error. It may rise while returns do.",
        "Growth without end: lower the rate, or normalise rewards.",
    ),
    Metric.ENTROPY_LOSS: (
        "The entropy bonus, as its share of the loss.",
        "Far larger than the policy loss: the bonus drowns the reward.",
    ),
    Metric.TEMPERATURE_LOSS: (
        "What a learned temperature descends. It settles near 0.",
        "Far from 0 for good: the target entropy is out of reach.",
    ),
    Metric.ENTROPY: (
        "How random the policy's actions are, in nats.",
        "An early fall to its floor: exploration has stopped.",
    ),
    Metric.KL: (
        "How far PPO's updates have moved the policy from the one that took the steps, in nats.",
        "Often above 0.05: lower the rate, the epochs or target_kl.",
    ),
    Metric.CLIP_FRACTION: (
        "The share of samples whose probability has moved by more than clip_range.",
        "Above 0.3: the rate is too high for that range. Near 0 from the start: it is too low.",
    ),
    Metric.TEMPERATURE: (
        "The price that SAC puts on entropy.",
        "Growth without end: lower the target entropy.",
    ),
    Metric.EXPLAINED_VARIANCE: (
        "How well the critic predicts returns. 1 is perfect.",
        "At or below 0 while returns are still poor.",
    ),
    Metric.Q_MEAN: (
        "The return that the critics expect from replayed actions.",
        "Far past any return that is possible: the critics have diverged.",
    ),
    Metric.Q_TARGET_MEAN: (
        "The targets that the critics are trained towards.",
        "A lasting gap from the mean Q value.",
    ),
    Metric.ACTOR_GRADIENT_NORM: (
        "The length of the actor's gradient, before clipping.",
        "Huge spikes, or 0 before the task is learned.",
    ),
    Metric.CRITIC_GRADIENT_NORM: (
        "The length of the critic's gradient, before clipping.",
        "Steady growth: lower the critic's rate, or normalise rewards.",
    ),
    Metric.SHARED_GRADIENT_NORM: (
        "The length of the shared layers' gradient, before clipping.",
        "Huge spikes, or 0 before the task is learned.",
    ),
    Metric.LEARNING_RATE: ("The actor's step size.", "Near 0 while the return is still rising."),
    Metric.CRITIC_LEARNING_RATE: (
        "The critic's step size.",
        "Near 0 while the return is still rising.",
    ),
    Metric.ENTROPY_COEF: (
        "The weight of the entropy bonus.",
        "Still high at the end, with a policy that stays random.",
    ),
    Metric.VALUE_COEF: (
        "The weight of the critic's loss.",
        "So high, with shared layers, that the actor cannot learn.",
    ),
    Metric.CLIP_RANGE: (
        "How far from 1 PPO lets an action's probability ratio go.",
        "Near 0 while the return is still rising.",
    ),
    Metric.STEPS_PER_SECOND: (
        "Training speed, evaluations and checkpoints included.",
        "A lasting drop: the machine is overloaded, or the environment has slowed.",
    ),
    Metric.ELAPSED_SECONDS: (
        "Training time so far, without start-up and waiting.",
        "A curve that bends upwards: steps are getting slower.",
    ),
}

MEANINGS = {
    name: Meaning(name=name, meaning=meaning, warning_sign=warning_sign)
    for name, (meaning, warning_sign) in _WORDS.items()
}
