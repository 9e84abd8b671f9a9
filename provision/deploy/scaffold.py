"""The files of stacks/, for a new project."""

from provision.templating import FOLDER, render

STACKS = ("local", "dev", "staging", "prod")
PROGRAM = "plugin/pulumi-resource-provision"  # This one must be made executable.


def stack_files(policy: str) -> dict[str, str]:
    """Texts by their paths in stacks/. `policy` is the policy's path from there, such as ../policies/shop.yaml."""
    fixed = (PROGRAM, *(f"Pulumi.{stack}.yaml" for stack in STACKS))
    files = {path: (FOLDER / "stacks" / path).read_text(encoding="utf-8") for path in fixed}
    return {"Pulumi.yaml": render("stacks/Pulumi.yaml", policy=policy), **files}
