"""Variations that are not bugs: the shape, what it is, and the edits."""

from . import fair

# ruff: noqa: E501
# fmt: off
LEARN = "        if len(self.memory) > BATCH_SIZE:"
SOFT = """        self.soft_update(self.critic_local, self.critic_target, TAU)
        self.soft_update(self.actor_local, self.actor_target, TAU)
"""
N_STEP = """        self.recent = [*getattr(self, "recent", []), (state, action, reward)][-3:]
        if len(self.recent) == 3:
            total = sum(GAMMA**k * each[2] for k, each in enumerate(self.recent))
            self.memory.add(*self.recent[0][:2], total, next_state, done)
        if done:
            self.recent = []
"""
PRIORITIES = """        chances = self.priority[: self.filled] / self.priority[: self.filled].sum()
        self.rows = rows = np.random.choice(self.filled, size, p=chances)
        self.weights = torch.as_tensor((chances[rows] / chances[rows].min()) ** -0.4).float()
"""
PERTURBED = """        shaken = deepcopy(self.actor)
        for weight in shaken.parameters():
            weight += 0.05 * torch.randn_like(weight)
        actions = shaken(torch.tensor(states, dtype=torch.float32))
"""

VARIATIONS = [
    *(fair(shape, "as it is") for shape in ("course", "package", "builder", "subclass")),
    fair("course", "the template's fan-in", "weight.size(1)", "weight.size(0)"),
    fair("course", "a detached target", "(values, targets)", "(values, targets.detach())"),
    fair("course", "a Huber loss", "F.mse_loss", "F.smooth_l1_loss"),
    fair("course", "an absolute error", "F.mse_loss", "F.l1_loss"),
    fair("course", "a summed loss", "F.mse_loss(values, targets)", "((targets - values) ** 2).sum()"),
    fair("course", "learning every 20 steps, 10 times",
        LEARN, "        for _ in range(10 * (len(self.memory) > 64 and self.count % 20 == 0)):"),
    fair("course", "a warm-up of 10,000 steps", LEARN, "        if len(self.memory) > 10_000:"),
    fair("course", "learning when an episode ends", LEARN, LEARN[:-1] + " and done:"),
    fair("course", "a delayed actor",
        "        chosen = self", "        if self.count % 3:\n            return\n        chosen = self"),
    fair("course", "a hard copy every 200 updates",
        SOFT, "        if self.count % 200 == 0:\n" + SOFT.replace("        s", "            s"),
        "TAU = 1e-3", "TAU = 1.0"),
    fair("course", "small weight decay", "WEIGHT_DECAY = 0", "WEIGHT_DECAY = 1e-4"),
    fair("course", "scaled rewards", "= rewards + gamma", "= 20 * rewards + gamma"),
    fair("course", "standardised rewards",
        "= rewards + gamma", "= (rewards - rewards.mean()) / (rewards.std() + 1e-8) + gamma"),
    fair("course", "rewards of 0.1 or 0",
        "memory.add(state, action, reward,", "memory.add(state, action, 0.1 * (reward > 0),"),
    fair("course", "three-step returns",
        "        self.memory.add(state, action, reward, next_state, done)\n", N_STEP,
        "sample(), GAMMA", "sample(), GAMMA**3"),
    fair("course", "slow OU noise",
        "self.theta * (self.mu - x) + self.sigma *", "0.01 * self.theta * (self.mu - x) + 0.1 * self.sigma *"),
    fair("course", "uniform draws round 0", "standard_normal(x.shape)", "uniform(-1, 1, x.shape)"),
    fair("course", "a last layer of zeros",
        "self.fc3.weight.data.uniform_(-3e-3, 3e-3)", "self.fc3.weight.data.zero_()"),
    fair("course", "a layer that is never called",
        "        self.fc3 = nn", "        self.spare = nn.BatchNorm1d(64)\n        self.fc3 = nn"),
    fair("course", "tanh outside the network",
        "return torch.tanh(self.fc3(x))", "return self.fc3(x)",
        "self.actor_local(state).cpu()", "self.actor_local(state).tanh().cpu()",
        "self.actor_target(next_states)", "self.actor_target(next_states).tanh()",
        "self.actor_local(states)", "self.actor_local(states).tanh()"),
    fair("course", "an optimizer that maximises",
        "lr=LR_ACTOR", "lr=LR_ACTOR, maximize=True", "= -self.critic_local", "= self.critic_local"),
    fair("course", "a mask by indexing",
        "targets = rewards + gamma * next_values * (1 - dones)",
        "next_values = next_values.detach()\n        next_values[dones == 1] = 0\n"
        "        targets = rewards + gamma * next_values"),
    fair("package", "prioritised replay",
        "        rows = np.random.randint(self.filled, size=size)\n", PRIORITIES,
        "        self.capacity, self", "        self.priority = np.ones(capacity)\n        self.capacity, self",
        "error.pow(2).mean().backward()", "(self.ring.weights * error**2).mean().backward()\n"
        "        self.ring.priority[self.ring.rows] = (error.detach().abs().numpy() + 0.01) ** 0.6"),
    fair("package", "gradients clipped by value",
        "clip_grad_norm_(self.q.parameters(), 1)", "clip_grad_value_(self.q.parameters(), 0.01)"),
    fair("package", "batch norm, and then tanh",
        "nn.Linear(48, outputs)", "nn.Sequential(nn.Linear(48, outputs), nn.BatchNorm1d(outputs))"),
    fair("package", "a loss that calls the actor up to its tanh",
        "    def forward(self, obs):", "    def forward(self, obs):\n        return self.z(obs).tanh()\n\n    def z(self, obs):",
        "self.head(hidden).tanh()", "self.head(hidden)", "self.pi(s))", "self.pi.z(s).tanh())"),
    fair("package", "Gaussian noise", "0.85 * self.drift + ", ""),
    fair("package", "noise that fades at each step",
        "            choice = choice +", "            self.strength *= 0.999\n            choice = choice +"),
    fair("package", "smoothed target actions",
        "self.pi_old(s2))", "(self.pi_old(s2) + 0.2 * torch.randn_like(a)).clamp(-1, 1))"),
    fair("package", "dropout", "self.second(hidden).relu()",
        "nn.functional.dropout(self.second(hidden).relu(), 0.1, self.training)"),
    fair("package", "a frozen critic for the actor's step",
        "        gain =", "        self.q.requires_grad_(False)\n        gain =",
        "        self.pi_opt.step()", "        self.pi_opt.step()\n        self.q.requires_grad_(True)"),
    fair("package", "the actor first",
        "        gain = self.q(s, self.pi(s)).mean()\n        self.pi_opt.zero_grad()\n"
        "        (-gain).backward()\n        self.pi_opt.step()\n", "",
        "        error =", "        self.pi_opt.zero_grad()\n        (-self.q(s, self.pi(s)).mean()).backward()\n"
        "        self.pi_opt.step()\n        error ="),
    fair("package", "random actions at first",
        "        self.pi.eval()\n", "        if self.ring.filled < 2000:\n"
        "            return self.rng.uniform(-1, 1, self.shape)\n        self.pi.eval()\n"),
    fair("builder", "noise on the weights",
        "        actions = self.actor(torch.tensor(states, dtype=torch.float32))\n"
        "        actions += self.config.sigma * torch.randn_like(actions)\n", PERTURBED),
    fair("builder", "layer norm", "nn.Linear(inputs, 64), nn.ReLU()", "nn.Linear(inputs, 64), nn.LayerNorm(64), nn.ReLU()"),
    fair("builder", "RMSprop and AdamW",
        "Adam(self.actor", "AdamW(self.actor", "Adam(self.critic", "RMSprop(self.critic"),
    fair("subclass", "a cost on large actions",
        "self.actor(batch.states)).mean()", "self.actor(batch.states)).mean() + 0.01 * self.actor(batch.states).square().mean()"),
]
# fmt: on
