"""What the algorithms descend. An argument has an entry for each sample, and a loss is a mean."""

import torch
from torch import Tensor

from rlyard_core.arrays import Scalar

LARGEST_LOG_RATIO = 20.0  # Beyond it, one sample would overflow a gradient's norm.


def policy_gradient_loss(log_probs: Tensor, advantages: Tensor) -> Tensor:
    """-A log pi(a|s), whose gradient is the policy gradient (Williams, 1992)."""
    return -(advantages * log_probs).mean()


def clipped_surrogate_loss(
    log_probs: Tensor, old_log_probs: Tensor, advantages: Tensor, clip_range: Scalar
) -> tuple[Tensor, Tensor, Tensor]:
    """PPO's loss (Schulman et al., 2017), with r = pi(a|s) / pi_old(a|s) and e = clip_range.

        loss = -min(r A, clip(r, 1 - e, 1 + e) A)

    Also returns r - 1 - log r, which estimates KL(pi_old || pi), and how often |r - 1| > e.
    """
    log_ratio = (log_probs - old_log_probs).clamp(max=LARGEST_LOG_RATIO)
    ratio = log_ratio.exp()
    clipped = ratio.clamp(1 - clip_range, 1 + clip_range)
    loss = -torch.minimum(ratio * advantages, clipped * advantages).mean()
    with torch.no_grad():
        return loss, (log_ratio.expm1() - log_ratio).mean(), (ratio != clipped).float().mean()


def actor_critic_loss(
    policy_loss: Tensor,
    entropy: Tensor,
    value_loss: Tensor | None,
    entropy_coef: Scalar,
    value_coef: Scalar,
) -> Tensor:
    """policy_loss - entropy_coef H(pi) + value_coef (V(s) - R)^2 (Mnih et al., 2016)."""
    loss: Tensor = policy_loss - entropy_coef * entropy
    return loss if value_loss is None else loss + value_coef * value_loss


def soft_value(q: Tensor, entropy: Tensor, alpha: Scalar) -> Tensor:
    """V(s) = E[Q(s, a)] + alpha H(pi(.|s)), for each sample (Haarnoja et al., 2018)."""
    value: Tensor = q + alpha * entropy
    return value


def td_target(rewards: Tensor, discounts: Tensor, next_values: Tensor) -> Tensor:
    """y = r + discount V(s'), for each sample. The discount is gamma^n, or 0 at a termination."""
    return rewards + discounts * next_values


def twin_q_loss(q: Tensor, targets: Tensor) -> Tensor:
    """(Q_i(s, a) - y)^2, also averaged over the critics. `q` has shape (critics, samples)."""
    return (q - targets).square().mean()
