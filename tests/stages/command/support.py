"""A small library, and scripts that train and serve it as users' scripts do."""

import json

LIB = """
    import torch
    from torch import nn

    def act(x):
        return x * torch.sigmoid(x)

    def average(tensor):
        torch.distributed.all_reduce(tensor)
        return tensor / torch.distributed.get_world_size()

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.up, self.down, self.drop = nn.Linear(8, 16), nn.Linear(16, 8), nn.Dropout(0.1)

        def forward(self, x):
            return x + self.drop(self.down(act(self.up(x))))

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(20, 8)
            self.blocks = nn.Sequential(Block(), Block())
            self.head = nn.Linear(8, 20)
            nn.init.orthogonal_(self.head.weight)

        def forward(self, tokens):
            return self.head(self.blocks(self.embed(tokens)))

        def generate(self, tokens, count):
            for _ in range(count):
                chosen = torch.multinomial(self(tokens)[:, -1].softmax(-1), 1)
                tokens = torch.cat([tokens, chosen], 1)
            return tokens
"""
TRAIN = """
    import sys
    import torch
    from lib import Net

    net = Net()
    optimizer = torch.optim.AdamW(net.parameters(), lr=0.01)
    try:
        with torch.no_grad():
            print("before", sum(net.eval()(torch.randint(20, (2, 4))).std().item() for _ in range(40)))
        net.train()
        for step in range(int(sys.argv[1])):
            tokens = torch.randint(20, (2, 5))
            with torch.autocast("cpu", torch.bfloat16, enabled="--bf16" in sys.argv):
                logits = net(tokens[:, :-1])
            loss = torch.nn.functional.cross_entropy(logits.float().transpose(1, 2), tokens[:, 1:])
            loss.backward()
            torch.nn.utils.clip_grad_norm_(net.parameters(), 0.5)
            optimizer.step()
            optimizer.zero_grad()
            print("step", step + 1, "done")
    finally:
        print("cleaned up")
"""
RANKS = """
    import torch
    import lib

    torch.distributed.init_process_group("gloo")
    net = torch.nn.parallel.DistributedDataParallel(lib.Net())
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
    while True:
        loss = net(torch.randint(20, (2, 4))).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if torch.distributed.get_rank() == 1:
            loss.erfinv()
"""
TORCHRUN = ["torchrun", "--nproc-per-node=2", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
TORCHRUN += ["--local-addr=127.0.0.1"]


def write_command(project, command, files=None, *, steps=None, **variant):
    variant["model"] = {"command": command, "steps": steps}
    project.write(
        {"lib.py": LIB, "train.py": TRAIN, **(files or {}), "conf/variant/default.yaml": json.dumps(variant)}
    )


def write_patch(project, target, source):
    """The patch is the function `patch` in `source`."""
    manifest = f"patches: [{{target: {target}, replace: fix.patch}}]"
    project.write({"fix.py": f"import torch\n{source}\n", "patches.yaml": manifest})
    return "variant.patches=patches.yaml"


def operators(done):
    return {use["name"]: use for use in done.json("resolve_ops/ops.json")["operators"]}


def origins(done, name):
    return [origin["name"] for origin in operators(done)[name]["origins"]]
