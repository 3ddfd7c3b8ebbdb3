#!/usr/bin/env python3
"""Starts jobs with the real launchers, on two hosts that are network namespaces.

Usage: real.py BIN MEMBER [unittest's arguments]
"""

import ctypes.util
import os
import re
import shutil
import subprocess
import sys
import time
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "support"))
import hosts

BIN, MEMBER = Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()
HOME = Path("/run/home")
# Stands in for ssh, and like it gives the command the other host's name.
ENTER = HOME / "enter"
ENTER_TEXT = """#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
host=$1
shift
exec ip netns exec "$host" unshare --uts sh -c "hostname $host; $*"
"""
PERF = f"{BIN}/reduce_perf -p 1 -t 1 -b 4 -e 64K -f 128 -n 2 -w 1"


def prepare():
    hosts.make([0, 0])
    HOME.mkdir()
    ENTER.write_text(ENTER_TEXT)
    ENTER.chmod(0o755)
    (HOME / "hosts").write_text("127.0.0.1 localhost\n10.0.0.1 host0\n10.0.0.2 host1\n")
    subprocess.run(["mount", "--bind", HOME / "hosts", "/etc/hosts"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "none", "/dev/shm"], check=True)
    for name in list(os.environ):
        if re.match("TUTTI_(?!TEST)|SLURM|PMI|OMPI|RANK$|WORLD_SIZE$", name):
            del os.environ[name]
    os.environ.update(
        PATH=os.environ["PATH"] + ":/usr/sbin:/sbin",
        HOME=str(HOME),
        TMPDIR=str(HOME),
        TUTTI_TIMEOUT="60",
        OMPI_ALLOW_RUN_AS_ROOT="1",
        OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
        OMPI_MCA_pml="ob1",
        OMPI_MCA_btl="self,tcp",
        UCX_TLS="self,tcp",
        # The MPI libraries keep much until the process ends.
        ASAN_OPTIONS="abort_on_error=1:detect_leaks=0",
    )


def start(command, host="host0"):
    return subprocess.Popen(
        [ENTER, host, command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            raise unittest.SkipTest(f"{program} is not installed")


class Launcher(unittest.TestCase):
    def output_of(self, process, succeeds=True):
        output = process.communicate(timeout=120)[0]
        self.assertEqual(process.returncode == 0, succeeds, output)
        return output

    def run_job(self, command, succeeds=True):
        return self.output_of(start(command), succeeds)

    def assert_ranks(self, output, places, times=1):
        n = len(places)
        wanted = [
            f"rank {r} of {n} on host{h} has {n * (n + 1) // 2}" for r, h in enumerate(places)
        ]
        found = re.findall(r"rank \d+ of \d+ on \w+ has \d+", output)
        self.assertEqual(sorted(found), sorted(wanted * times), output)


class MpiLauncher:
    """What both MPI launchers must do."""

    def test_init_again_and_again_across_hosts(self):
        output = self.run_job(f"{self.across} -np 4 {MEMBER} tutti tutti tutti")
        self.assert_ranks(output, [0, 0, 1, 1], times=3)

    def test_a_program_may_use_mpi_too(self):
        library = ctypes.util.find_library(self.library)
        if not library:
            self.skipTest(f"lib{self.library} is not installed")
        for steps in [f"{library} tutti tutti finalize", f"tutti {library} tutti finalize"]:
            if steps.startswith("tutti") and "Open MPI) 5" in self.run_job(
                f"{self.local} --version"
            ):
                self.skipTest("Open MPI 5's MPI_Init fails once PMIx has started")
            output = self.run_job(f"{self.across} -np 3 {MEMBER} {steps}")
            self.assert_ranks(output, [0, 0, 1], times=2)

    def test_a_perf_program_is_one_job(self):
        for launcher, gpus, flags, places in [
            (self.local, 1, "-o max -d int8", "00"),
            (self.local, 2, "-o sum -d half", "0000"),
            (self.one_each, 2, "-o prod -d double", "0011"),
        ]:
            output = self.run_job(f"{launcher} -np 2 {PERF} -g {gpus} {flags}")
            self.assertEqual(
                "".join(re.findall(r"# +Rank .* on +host(\d)", output)), places, output
            )
            self.assertEqual(output.count("# Out of bounds values : 0 OK"), 1, output)

    def test_an_absent_rank_is_named(self):
        script = HOME / "absent"
        script.write_text(
            f'[ "$OMPI_COMM_WORLD_RANK$PMI_RANK" = 1 ] && exec {self.idler}\n'
            f"TUTTI_TIMEOUT=0.3 exec {MEMBER} tutti\n"
        )
        output = self.run_job(f"{self.one_each} -np 2 sh {script}", succeeds=False)
        self.assertIn("no sign of rank 1", output)


class OpenMpi(MpiLauncher, Launcher):
    local = "mpirun.openmpi --oversubscribe --bind-to none"
    across = f"{local} --mca plm_rsh_agent {ENTER} -H host0:2,host1:2"
    one_each = f"{local} --mca plm_rsh_agent {ENTER} -H host0,host1"
    library = "mpi"
    idler = "sleep 60"  # it ends the job as soon as any process leaves early

    def setUp(self):
        need("mpirun.openmpi")
        if os.environ.get("TUTTI_TEST_PMIX") == "0":
            self.skipTest("this build has no PMIx")


class Mpich(MpiLauncher, Launcher):
    local = "mpiexec.hydra"
    across = f"{local} -launcher rsh -launcher-exec {ENTER} -hosts host0:2,host1:2"
    one_each = f"{local} -launcher rsh -launcher-exec {ENTER} -hosts host0,host1"
    library = "mpich"
    idler = "true"  # it waits for all processes

    def setUp(self):
        need("mpiexec.hydra")

    def test_after_mpi_has_ended_the_error_says_what_to_set(self):
        library = ctypes.util.find_library(self.library)
        if not library:
            self.skipTest(f"lib{self.library} is not installed")
        job = start(f"{self.local} -np 2 {MEMBER} {library} finalize tutti")
        output = job.communicate(timeout=120)[0]
        if job.returncode == 0:
            self.assert_ranks(output, [0, 0])
            self.skipTest("this MPICH leaves its launcher's line open")
        self.assertRegex(output, "MPI_Finalize.*set TUTTI_COMM_ID")


SLURM_CONF = f"""ClusterName=tutti
SlurmctldHost=host0
SlurmUser=root
AuthType=auth/none
CredType=cred/none
StateSaveLocation={HOME}
SlurmdSpoolDir={HOME}/%n
SlurmctldPidFile={HOME}/slurmctld.pid
SlurmdPidFile={HOME}/%n.pid
ProctrackType=proctrack/pgid
TaskPlugin=task/none
SelectType=select/linear
SlurmdParameters=config_overrides
TmpFS={HOME}/%n
MailProg=/bin/true
NodeName=host[0-1] CPUs=2 State=UNKNOWN
PartitionName=all Nodes=ALL Default=YES OverSubscribe=FORCE
"""


class Slurm(Launcher):
    @classmethod
    def setUpClass(cls):
        need("slurmctld", "slurmd", "srun", "sinfo")
        (HOME / "slurm.conf").write_text(SLURM_CONF)
        # It uses no cgroup here, and this plug-in alone starts without any.
        (HOME / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        os.environ["SLURM_CONF"] = str(HOME / "slurm.conf")
        # They end with this script's namespaces.
        cls.daemons = []
        for host, daemon in [("host0", "slurmctld"), ("host0", "slurmd"), ("host1", "slurmd")]:
            (HOME / host).mkdir(exist_ok=True)
            cls.daemons.append(start(f"exec {daemon} -D >>{HOME}/slurm.log 2>&1", host))
        deadline = time.monotonic() + 60
        while start("sinfo -h -t idle -o %D").communicate()[0].strip() != "2":
            if time.monotonic() > deadline or any(d.poll() is not None for d in cls.daemons):
                log = (HOME / "slurm.log").read_text()
                raise unittest.SkipTest(f"Slurm does not start here: {log[-3000:]}")
            time.sleep(0.05)

    def test_one_node(self):
        output = self.run_job(f"srun --mpi=none -w host1 -N 1 -n 2 {MEMBER} tutti tutti")
        self.assert_ranks(output, [1, 1], times=2)

    def test_two_nodes_meet_at_the_first(self):
        output = self.run_job(f"srun --mpi=none -N 2 -n 4 {MEMBER} tutti tutti")
        self.assert_ranks(output, [0, 0, 1, 1], times=2)

    def through_store(self, kind):
        """Without the node list, only the store is left."""
        command = f"srun --mpi={kind} -N 2 -n 4 env -u SLURM_STEP_NODELIST {MEMBER} tutti tutti"
        self.assert_ranks(self.run_job(command), [0, 0, 1, 1], times=2)

    def test_pmi(self):
        self.through_store("pmi2")

    def test_pmix(self):
        if os.environ.get("TUTTI_TEST_PMIX") == "0" or "pmix" not in self.run_job(
            "srun --mpi=list"
        ):
            self.skipTest("this build or this Slurm has no PMIx")
        self.through_store("pmix")


class Tutti(Launcher):
    def test_run_gives_each_job_a_secret(self):
        jobs = [self.run_job(f"{BIN}/tutti run -n 2 printenv TUTTI_SECRET") for _ in range(2)]
        self.assertRegex(jobs[0], r"^([0-9a-f]{32}\n)\1$")
        self.assertNotEqual(*jobs)


class Imitations(Launcher):
    """These launchers come only with their frameworks, so the tests set their variables."""

    def run_ranks(self, variables, program):
        ranks = [start(f"{variables(r)} {program}", f"host{r // 2}") for r in range(4)]
        return "".join(map(self.output_of, ranks))

    def test_paddle(self):
        endpoints = [f"10.0.0.{r // 2 + 1}:{6070 + r % 2}" for r in range(4)]
        shared = f"PADDLE_TRAINER_ENDPOINTS={','.join(endpoints)} PADDLE_LOCAL_SIZE=2"
        output = self.run_ranks(
            lambda r: f"{shared} PADDLE_CURRENT_ENDPOINT={endpoints[r]}", f"{MEMBER} tutti tutti"
        )
        self.assert_ranks(output, [0, 0, 1, 1], times=2)

    def test_msrun(self):
        shared = "MS_WORKER_NUM=4 MS_SCHED_HOST=host0 MS_SCHED_PORT=8118"
        self.assertEqual(self.run_job(f"{shared} MS_ROLE=MS_SCHED {PERF}"), "")
        output = self.run_ranks(lambda r: f"{shared} MS_ROLE=MS_WORKER MS_NODE_ID={r}", PERF)
        self.assertEqual(re.findall(r"# +Rank .* on +host(\d)", output), list("0011"), output)

    def test_torchrun_across_hosts(self):
        store = start(f"exec {sys.executable} {Path(__file__).with_name('store.py')} 29400")
        self.addCleanup(store.kill)
        store.stdout.readline()
        shared = "WORLD_SIZE=4 MASTER_ADDR=host0 TORCHELASTIC_USE_AGENT_STORE=True"
        output = self.run_job(f"{shared} MASTER_PORT=29401 RANK=1 {MEMBER} tutti", succeeds=False)
        self.assertRegex(output, "torchrun's store.*set TUTTI_COMM_ID")
        # A first attempt that only rank 0 gets to, after which its agent alone counts a restart.
        shared += " MASTER_PORT=29400"
        output = self.run_job(f"{shared} RANK=0 TUTTI_TIMEOUT=0.2 {MEMBER} tutti", succeeds=False)
        self.assertIn("timed out", output)
        output = self.run_ranks(
            lambda r: f"{shared} RANK={r} TORCHELASTIC_RESTART_COUNT={1 - r // 2}",
            f"{MEMBER} tutti tutti",
        )
        self.assert_ranks(output, [0, 0, 1, 1], times=2)


class Torchrun(Launcher):
    def setUp(self):
        need("torchrun")

    def test_one_host(self):
        command = f"torchrun --standalone --nproc-per-node 2 --no-python {MEMBER} tutti tutti"
        self.assert_ranks(self.run_job(command), [0, 0], times=2)

    def test_two_hosts(self):
        flags = "--nnodes 2 --nproc-per-node 2 --master-addr host0 --no-python"
        agents = [
            start(f"torchrun {flags} --node-rank {h} {MEMBER} tutti tutti", f"host{h}")
            for h in range(2)
        ]
        self.assert_ranks("".join(map(self.output_of, agents)), [0, 0, 1, 1], times=2)


if __name__ == "__main__":
    # Slurm sets its groups, which it may not do in a user namespace.
    as_root = [word for word in hosts.ISOLATE if word != "--map-root-user"]
    if subprocess.run([*as_root, "true"], check=False, capture_output=True).returncode == 0:
        hosts.ISOLATE = as_root
    hosts.isolate()
    prepare()
    unittest.main(argv=[sys.argv[0], "-v", *sys.argv[3:]], warnings="ignore")
