"""What the algorithms descend. An argument has an entry for each sample, and a loss is a mean."""

from torch import Tensor

from rlyard_core.arrays import Scalar


def policy_gradient_loss(log_probs: Tensor, advantages: Tensor) -> Tensor:
    """-A log pi(a|s), whose gradient is the policy gradient (Williams, 1992)."""
    return -(advantages * log_probs).mean()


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
