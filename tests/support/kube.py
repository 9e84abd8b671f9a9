"""A real Kubernetes API server with Dapr's own CRDs. It has no kubelet, so no pod runs."""

import json
import os
import secrets
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from provision.broker import free_port
from tests.support.cli import ROOT
from tests.support.dapr import eventually, self_signed
from tests.support.programs import require


def dapr_crds():
    """From the Dapr module that tools/daprd pins, with the Go that tools/build uses for it."""
    command = [require("go"), "mod", "download", "-C", ROOT / "tools" / "daprd", "-json", "github.com/dapr/dapr"]
    module = json.loads(subprocess.check_output(command, env=os.environ | {"GOTOOLCHAIN": "go1.27.3"}))
    return Path(module["Dir"], "charts", "dapr", "crds")


@contextmanager
def api_server(folder):
    """Yields a function that runs kubectl against it, and returns the finished process."""
    client, peer, port, token = free_port(), free_port(), free_port(), secrets.token_hex()
    certificate, key = self_signed(folder)
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    (folder / "kubeconfig").touch()
    store = f"http://127.0.0.1:{client}"
    etcd = [require("etcd"), f"--listen-client-urls={store}", f"--advertise-client-urls={store}"]
    etcd += [f"--listen-peer-urls=http://127.0.0.1:{peer}", "--unsafe-no-fsync"]
    server = [require("kube-apiserver"), f"--etcd-servers={store}", f"--secure-port={port}"]
    server += ["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"]
    server += [f"--tls-cert-file={certificate}", f"--tls-private-key-file={key}", "--token-auth-file=tokens.csv"]
    server += [f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"]
    server += ["--service-account-issuer=https://localhost", "--service-cluster-ip-range=127.1.0.0/24"]
    command = [require("kubectl"), f"--server=https://127.0.0.1:{port}", f"--token={token}"]
    command += [f"--certificate-authority={certificate}", f"--kubeconfig={folder}/kubeconfig", f"--cache-dir={folder}"]

    def kubectl(*arguments, check=True, **options):
        done = subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True, **options)
        assert done.returncode == 0 or not check, done.stderr
        return done

    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))
        for arguments in (etcd, server):
            stack.callback(stack.enter_context(subprocess.Popen(arguments, cwd=folder, stdout=log, stderr=log)).kill)
        eventually(lambda: kubectl("get", "--raw=/readyz", check=False).returncode == 0, timeout=180, pause=0.5)
        kubectl("create", "-f", dapr_crds())
        kubectl("wait", "--for=condition=Established", "crd", "--all", "--timeout=120s")
        yield kubectl
