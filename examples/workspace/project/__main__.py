"""A Pulumi program that needs no provider, and so no cloud account."""

import pulumi

name = pulumi.Config().require("name")
pulumi.export("greeting", f"hello, {name}")
