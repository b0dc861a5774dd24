"""Simulated cards whose power limits outlive a process."""

from driving import eventually

QUICK = ("--settle", "0.2", "--window", "0.3")


class Cards:
    def __init__(self, node, scenario, root=True):
        self.node = node
        self.folder = node.folder / "limits"
        self.folder.mkdir(exist_ok=True)
        self.state = node.folder / "power"
        node.play(scenario, top=f"driver.root = {str(root).lower()}")
        node.environment["GPUWHY_SIM_LIMITS"] = str(self.folder)

    def set(self):
        """The limits that were ever set, by card, as the simulated driver has them."""
        return {int(path.name): float(path.read_text()) for path in self.folder.glob("[0-9]")}

    def set_behind_our_back(self, index, watts):
        draft = self.folder / "draft"
        draft.write_text(f"{watts}\n")
        draft.rename(self.folder / str(index))

    def wait_for(self, limits):
        eventually(lambda: self.set() == limits, self.set)

    def tune_until(self, limits, **options):
        """A `tune` that stays at its first limit, 600 W, for an hour."""
        tuning = self.node.start(
            "power", "tune", "--limits", "600,500", "--settle", "0", "--window", "1h", **options
        )
        self.wait_for(limits)
        return tuning
