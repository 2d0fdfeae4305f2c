"""Vectors and colours held as three arrays, which vectorise far better than a last axis of 3."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Vector:
    """Components are numbers or arrays that broadcast together. A colour is red, green, blue."""

    x: Any
    y: Any
    z: Any

    def __add__(self, other: "Vector") -> "Vector":
        return Vector(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other: "Vector") -> "Vector":
        return Vector(self.x - other.x, self.y - other.y, self.z - other.z)

    def __mul__(self, factor: "Vector | jax.Array | float") -> "Vector":
        if isinstance(factor, Vector):
            return Vector(self.x * factor.x, self.y * factor.y, self.z * factor.z)
        return Vector(self.x * factor, self.y * factor, self.z * factor)

    def dot(self, other: "Vector") -> jax.Array:
        return self.x * other.x + self.y * other.y + self.z * other.z

    def normalized(self) -> "Vector":
        return self * (1 / jnp.sqrt(self.dot(self) + 1e-12))

    def turned(self, cos: jax.Array, sin: jax.Array) -> "Vector":
        """Rotated anticlockwise about the vertical."""
        return Vector(cos * self.x - sin * self.y, sin * self.x + cos * self.y, self.z)


def choose(condition: jax.Array, if_true: Vector, if_false: Vector) -> Vector:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)
