"""For course code: `from unity_reacher import UnityEnvironment`, in place of `unityagents`.

Many solutions have a `ddpg.py` of their own, which hides our package. So this module loads the
package's files under its own name, and leaves the name `ddpg` alone.
"""

from pathlib import Path

__path__ = [str(Path(__file__).with_name("ddpg"))]

from unity_reacher.envs.unity.course import UnityEnvironment

__all__ = ["UnityEnvironment"]
