"""The oldest server that is supported."""

from tests.support.cli import CASES, POLICIES
from tests.support.cluster import Nodes
from tests.support.pulumi import Project


def test_the_example_passes_its_cases_on_three_nodes_of_2_14(tmp_path):
    project = Project(tmp_path, (POLICIES / "virtufin.yaml").read_text(), "prod", storage=None)
    project.up()
    with Nodes(tmp_path / "cluster", project.out / "trust.conf", "nats-server-2.14") as nodes:
        nodes.start()
        project.up(servers=nodes.urls, ca="../cluster/ca.pem")
        assert "the rows of the table hold" in project.provision("verify", "--cases", CASES)
