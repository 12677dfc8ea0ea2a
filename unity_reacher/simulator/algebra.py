"""3-vectors, quaternions and 4 x 4 matrices as tuples, for the physics.

Tuples live in registers. Once these functions are inlined a tick is straight-line arithmetic,
which the compiler runs on several arms at a time. That is why nothing here has a loop.
"""

from typing import Any

from numba import njit, types
from numba.extending import intrinsic

Vec3 = tuple[float, float, float]
Vec4 = tuple[float, float, float, float]
Rows = tuple[Vec3, Vec3, Vec3, Vec3]
Mat4 = tuple[Vec4, Vec4, Vec4, Vec4]

inlined = njit(forceinline=True, fastmath=True, error_model="numpy")


@intrinsic
def use_wide_vectors(typing: Any) -> Any:
    """Let the calling function's loops use 512-bit registers, where the processor has them.

    On Intel processors LLVM otherwise stops at 256 bits.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        # llvmlite's own `add` refuses attributes that have a value.
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')

    return types.void(), generate


@inlined
def along(a: Vec3, k: float, b: Vec3) -> Vec3:
    """a + k b"""
    return a[0] + k * b[0], a[1] + k * b[1], a[2] + k * b[2]


@inlined
def scaled(k: float, a: Vec3) -> Vec3:
    return k * a[0], k * a[1], k * a[2]


@inlined
def dot(a: Vec3, b: Vec3) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vec3, b: Vec3) -> Vec3:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def axes(q: Vec4) -> tuple[Vec3, Vec3, Vec3]:
    """A body's own x, y and z in world space, from its quaternion (x, y, z, w)."""
    x, y, z, w = q
    return (
        (1 - 2 * (y * y + z * z), 2 * (x * y + z * w), 2 * (x * z - y * w)),
        (2 * (x * y - z * w), 1 - 2 * (x * x + z * z), 2 * (y * z + x * w)),
        (2 * (x * z + y * w), 2 * (y * z - x * w), 1 - 2 * (x * x + y * y)),
    )


@inlined
def turned(q: Vec4, angle: Vec3) -> Vec4:
    """The quaternion after a turn by a rotation vector, normalised."""
    # A call to sin or cos would stop vectorisation. These series are exact to float64
    # rounding up to half a radian a tick, over three times the cap on angular velocity.
    h = dot(angle, angle) / 4
    sine = (1 - h / 6 * (1 - h / 20 * (1 - h / 42 * (1 - h / 72 * (1 - h / 110))))) / 2
    cosine = 1 - h / 2 * (1 - h / 12 * (1 - h / 30 * (1 - h / 56 * (1 - h / 90))))
    turn, old = scaled(sine, angle), (q[0], q[1], q[2])
    v = along(along(cross(turn, old), cosine, old), q[3], turn)
    w = cosine * q[3] - dot(turn, old)
    k = 1 / (dot(v, v) + w * w) ** 0.5
    return k * v[0], k * v[1], k * v[2], k * w


@inlined
def along4(a: Vec4, k: float, b: Vec4) -> Vec4:
    """a + k b"""
    return a[0] + k * b[0], a[1] + k * b[1], a[2] + k * b[2], a[3] + k * b[3]


@inlined
def project(start: Vec4, rows: Rows, v: Vec3) -> Vec4:
    """start + rows @ v"""
    return along4(start, 1.0, (dot(rows[0], v), dot(rows[1], v), dot(rows[2], v), dot(rows[3], v)))


@inlined
def combine(rows: Rows, k: Vec4) -> Vec3:
    """rows.T @ k"""
    half = along(scaled(k[0], rows[0]), k[1], rows[1])
    return along(along(half, k[2], rows[2]), k[3], rows[3])


@inlined
def gram(start: Mat4, a: Rows, b: Rows) -> Mat4:
    """start + a @ b.T. A Mat4 is a tuple of columns."""
    return (
        project(start[0], a, b[0]),
        project(start[1], a, b[1]),
        project(start[2], a, b[2]),
        project(start[3], a, b[3]),
    )


@inlined
def affine(start: Vec4, m: Mat4, v: Vec4) -> Vec4:
    """start + m @ v"""
    half = along4(along4(start, v[0], m[0]), v[1], m[1])
    return along4(along4(half, v[2], m[2]), v[3], m[3])


@inlined
def product(a: Mat4, b: Mat4) -> Mat4:
    """a @ b"""
    zero = (0.0, 0.0, 0.0, 0.0)
    return (
        affine(zero, a, b[0]),
        affine(zero, a, b[1]),
        affine(zero, a, b[2]),
        affine(zero, a, b[3]),
    )


@inlined
def transposed(m: Mat4) -> Mat4:
    a, b, c, d = m
    return (
        (a[0], b[0], c[0], d[0]),
        (a[1], b[1], c[1], d[1]),
        (a[2], b[2], c[2], d[2]),
        (a[3], b[3], c[3], d[3]),
    )


@inlined
def inverse(m: Mat4) -> Mat4:
    """The inverse of a symmetric positive definite matrix, by its 3 x 3 corner and the rest."""
    a, b, c = (m[0][0], m[1][0], m[2][0]), (m[1][0], m[1][1], m[2][1]), (m[2][0], m[2][1], m[2][2])
    edge = (m[3][0], m[3][1], m[3][2])
    k = 1 / dot(a, cross(b, c))
    a, b, c = scaled(k, cross(b, c)), scaled(k, cross(c, a)), scaled(k, cross(a, b))
    u = (dot(a, edge), dot(b, edge), dot(c, edge))
    last = 1 / (m[3][3] - dot(edge, u))
    e = scaled(-last, u)
    a, b, c = along(a, -e[0], u), along(b, -e[1], u), along(c, -e[2], u)
    return (
        (a[0], a[1], a[2], e[0]),
        (a[1], b[1], b[2], e[1]),
        (a[2], b[2], c[2], e[2]),
        (e[0], e[1], e[2], last),
    )
