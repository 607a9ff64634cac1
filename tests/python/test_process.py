"""The library as a guest in Python's process: threads, signals, other processes and memory."""

import ctypes
import gc
import multiprocessing
import pickle
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

import fabricast as fc
from support import HANG_S, LOG, PAIR, python

# It would take hours.
ENDLESS = {
    "node": "h100",
    "nodes": 512,
    "placement": "random",
    "routing": "ecmp",
    "engine": "step",
    "algo": "ring",
    "vary": {"seed": list(range(1, 200))},
    "seeds": 50,
    "report": "never.html",
}


def test_ctrl_c_cancels_the_work_and_leaves_python_usable():
    code = f"""if True:
        import signal, threading, fabricast as fc
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts without it
        try:
            fc.compare(**{ENDLESS}, progress=lambda text: print(text, flush=True))
        except KeyboardInterrupt:
            print("interrupted", fc.sim(node="h100", sizes="1G").json["ranks"], threading.active_count())
    """
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as child:
        try:
            assert any("simulating" in line for line in child.stdout)
            child.send_signal(signal.SIGINT)
            printed, _ = child.communicate(timeout=HANG_S)
        finally:
            child.kill()
    # Had the work gone on, the next call would have needed a third thread.
    assert printed.endswith("interrupted 8 2\n")
    assert not Path("never.html").exists()


def test_progress_comes_on_the_caller_s_thread_and_an_exception_from_it_cancels():
    seen = []

    def give_up(text):
        seen.append((text, threading.current_thread()))
        if "simulating" in text:
            raise TimeoutError

    fc.sim(**PAIR)
    threads = threading.active_count()
    with pytest.raises(TimeoutError):
        fc.compare(**ENDLESS, progress=give_up)
    [text] = [text for text, _ in seen if "simulating" in text]
    assert re.match(r"simulating designs: \d+%", text)
    assert {thread for _, thread in seen} == {threading.current_thread()}
    fc.sim(**PAIR)
    assert threading.active_count() == threads


def test_the_progress_line_is_wiped_at_the_end(monkeypatch):
    written = []

    class Terminal:
        write = written.append

        def flush(self):
            if written[-1] != "\r":
                raise KeyboardInterrupt

    monkeypatch.setattr(sys, "stderr", Terminal())
    with pytest.raises(KeyboardInterrupt):
        fc.compare(**ENDLESS, progress=True)
    _, line, blanks, _ = "".join(written).split("\r")
    assert "designs" in line
    assert blanks == " " * len(line)


def test_python_runs_while_the_library_works():
    """The library waits for a cluster from a pipe, which Python fills only once the library has opened it."""
    code = """if True:
        import os, threading, fabricast as fc
        os.mkfifo("pipe")
        def fill():
            with open("pipe", "w") as pipe:
                pipe.write('<cluster format="3"><nodes node="h100" count="3"/></cluster>')
        threading.Thread(target=fill).start()
        print(fc.topo("pipe").json["gpus"])
    """
    assert python(code) == "24\n"


def answer_or_message(nodes):
    try:
        return fc.sim(node="h100", nodes=nodes, sizes=["1M", "1G"], fault="nic-slow:node=3")
    except fc.Error as error:
        return str(error)


def test_threads_get_the_answers_and_errors_that_one_thread_gets():
    counts = list(range(1, 17)) * 4
    alone = [answer_or_message(nodes) for nodes in counts]
    assert {type(answer) for answer in alone} == {str, fc.Result}
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(answer_or_message, counts)) == alone


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_functions_results_and_errors_cross_between_processes(method):
    here = fc.sim(**PAIR)
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        there = pool.submit(fc.sim, **PAIR).result()
        refusal = pool.submit(fc.sim, node="h100", nodes=0).exception()
        failure = pool.submit(fc.validate, LOG, tolerance=0.2).exception()
    assert there == here
    assert there.table().equals(here.table())
    assert (type(refusal), refusal.status, refusal.option) == (fc.Error, 2, "nodes")
    assert (type(failure), failure.result.json) == (fc.CheckFailed, fc.validate(LOG).json)


def test_no_thread_is_left_at_a_fork_and_both_sides_go_on():
    code = """if True:
        import os, threading, fabricast as fc
        fc.sim(node="h100")
        child = os.fork()
        if child:
            os.waitpid(child, 0)
        print(threading.active_count(), fc.sim(node="h100").json["ranks"])
    """
    assert python(code) == "1 8\n1 8\n"


def test_a_pickle_names_only_the_public_module():
    assert b"fabricast._" not in pickle.dumps(fc.validate(LOG))


class Mallinfo2(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_size_t)
        for name in "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost".split()  # noqa: SIM905
    ]


def in_use():
    """Bytes from malloc, and blocks from Python's own allocator."""
    gc.collect()
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = Mallinfo2
    info = mallinfo2()
    return info.uordblks + info.hblkhd, sys.getallocatedblocks()


def succeed(index):
    assert fc.sim(**PAIR, sizes=1024 + index, names=f"host{index}-[1-2]").json["ranks"] == 16


def fail_in_library(index):
    with suppress(fc.Error):
        fc.sim(**PAIR, algo=f"algo{index}")


def fail_in_python(index):
    with suppress(fc.Error):
        fc.sim(**PAIR, taper=[index])


def growth_over_a_thousand(call):
    for index in range(1000, 1200):
        call(index)
    bytes_before, blocks_before = in_use()
    for index in range(1000):
        call(index)
    bytes_after, blocks_after = in_use()
    return bytes_after - bytes_before, blocks_after - blocks_before


@pytest.mark.parametrize("call", [succeed, fail_in_library, fail_in_python])
def test_a_thousand_calls_leak_nothing(call, monkeypatch):
    """One allocation a call would be at least 32,000 bytes, or 1,000 blocks."""
    # glibc and GLib keep freed blocks for each thread, and mallinfo2 would count those as in use.
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0")
    monkeypatch.setenv("G_SLICE", "always-malloc")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        grown_bytes, grown_blocks = pool.submit(growth_over_a_thousand, call).result()
    assert grown_bytes < 16_000
    assert grown_blocks < 500
