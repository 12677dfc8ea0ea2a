"""Real Unity builds, through `unityagents`. A student can skip this folder."""
