"""Ctrl-C, fork and the interpreter's exit, each in a process of its own."""


def test_importing_brings_no_other_library_and_starts_nothing(script):
    output = script("""
        import os, sys, hivekad
        print({"asyncio", "numpy", "torch"} & set(sys.modules), len(os.listdir("/proc/self/task")))
    """)
    assert output == "set() 1\n"


def test_ctrl_c_ends_every_kind_of_wait(script):
    # None of the waits has a deadline, so a process that ends was interrupted each time.
    output = script("""
        import os, signal, socket, threading, hivekad
        signal.signal(signal.SIGINT, signal.default_int_handler)
        dht = hivekad.DHT()
        other = hivekad.DHT(dht.get_visible_maddrs())
        server, client = hivekad.Endpoint(other), hivekad.Endpoint(dht)
        release = threading.Event()
        server.add_handler("call", lambda *_: release.wait())
        server.add_stream_handler("stream", lambda *_: release.wait())
        stream = client.open_stream(other.peer_id, "stream")
        watch = dht.watch("key")
        watch.next()
        mute = socket.create_server(("127.0.0.1", 0))
        waits = [
            lambda: watch.next(None),
            lambda: watch.next(None, return_future=True).result(),
            lambda: hivekad.Barrier(dht, "step", 0, 2).wait(timeout=None),
            lambda: hivekad.Registry(dht, "job", 1, 1).wait_for_workers(0, None),
            lambda: hivekad.Events(dht).wait_for_subscribers("topic", 1, None),
            lambda: client.call(other.peer_id, "call", timeout=None),
            lambda: stream.receive(None),
            lambda: stream.send_bytes(bytes(200 << 20), None),
            lambda: hivekad.DHT(f"127.0.0.1:{mute.getsockname()[1]}", wait_timeout=3600),
        ]
        interrupted = 0
        for wait in waits:
            try:
                threading.Timer(0.03, os.kill, (os.getpid(), signal.SIGINT)).start()
                wait()
            except KeyboardInterrupt:
                interrupted += 1
        release.set()
        print(interrupted == len(waits), dht.store("key", 1, ttl=600))
    """)
    assert output == "True True\n"


def test_the_interpreter_exits_with_everything_running(script, tmp_path):
    source = """
        import atexit, logging, sys, threading, time

        def late():
            try:
                dht.get("key")
            except hivekad.StoppedError:
                print("stopped")

        atexit.register(late)
        import hivekad
        logging.getLogger("hivekad").setLevel(logging.ERROR)
        dht = hivekad.DHT(data_dir=sys.argv[1], record_validators=[lambda record: True])
        other = hivekad.DHT(dht.get_visible_maddrs())
        busy = threading.Barrier(3)

        def spin(*_):
            busy.wait()
            while True:
                time.sleep(0.001)

        def insist(call):
            while True:
                try:
                    call()
                except hivekad.Error:
                    pass

        hivekad.Endpoint(dht).add_handler("spin", spin)
        hivekad.Endpoint(other).call(dht.peer_id, "spin", return_future=True)
        events = hivekad.Events(dht)
        events.on("spin", spin)
        events.wait_for_subscribers("spin", 1)
        events.emit("spin")
        dht.keep_alive("lease", 1)
        hivekad.ServedModel(dht, {"bytes": bytearray(10)})
        hivekad.Barrier(dht, "step", 0, 2).wait(return_future=True).add_done_callback(id)
        busy.wait()
        for call in (dht.status, lambda: other.store("key", 1, ttl=1), lambda: dht.watch(1).next()):
            threading.Thread(target=insist, args=[call], daemon=True).start()
    """
    assert script(source, tmp_path) == "stopped\n"


def test_nodes_that_exit_together_do_not_warn_of_losing_each_other(script):
    output = script("""
        import hivekad
        seeds = [hivekad.DHT() for _ in range(20)]
        print(sum(hivekad.DHT(seed.get_visible_maddrs()).is_alive() for seed in seeds))
    """)
    assert output == "20\n"


def test_what_a_fork_inherits_raises_and_leaves_the_parent_alone(script, tmp_path):
    source = """
        import gc, os, sys, hivekad
        dht = hivekad.DHT(data_dir=sys.argv[1] + "/parent")
        other = hivekad.DHT(dht.get_visible_maddrs())
        seeds = dht.get_visible_maddrs()
        endpoint, events = hivekad.Endpoint(dht), hivekad.Events(dht)
        hivekad.Endpoint(other).add_stream_handler("echo", lambda _, it: it.send(it.receive()))
        stream = endpoint.open_stream(other.peer_id, "echo")
        lease, barrier = dht.keep_alive("lease", 1), hivekad.Barrier(dht, "step", 0, 1)
        watch = dht.watch("key")
        watch.next()
        future = watch.next(return_future=True)

        if os.fork() == 0:
            for call in [
                lambda: dht.get("key"), lambda: dht.store("key", 1, ttl=1), dht.status, dht.join,
                lambda: endpoint.call(seeds[0], "x"), lambda: events.emit("x"), stream.receive,
                barrier.wait, watch.next, future.result, future.cancel, lambda: lease.last_renewal,
                lambda: future.add_done_callback(id), lambda: hivekad.Endpoint(dht),
                lambda: hivekad.DHT(data_dir=sys.argv[1] + "/child"),
            ]:
                try:
                    print("no error from", call, call())
                except hivekad.ForkError:
                    pass
            assert not dht.is_alive()
            for inherited in (stream, watch, lease, events, endpoint, dht):
                inherited.close()
            del dht, other, endpoint, events, stream, lease, barrier, watch, future, inherited, call
            gc.collect()
            hivekad.DHT(seeds).store("key", "from the child", ttl=600)
            sys.exit(7)

        print(os.waitstatus_to_exitcode(os.wait()[1]), future.result()[0].value)
        stream.send("still open")
        print(stream.receive())
    """
    assert script(source, tmp_path) == "7 from the child\nstill open\n"


def test_a_forked_child_keeps_neither_port_nor_folder_nor_connection(script, tmp_path):
    source = """
        import os, socket, sys, hivekad
        dht = hivekad.DHT(data_dir=sys.argv[1])
        (address,) = dht.get_visible_maddrs()
        peer = socket.create_connection(("127.0.0.1", int(address.split("/")[4])))
        peer.sendall(b"\\x13/multistream/1.0.0\\n")
        peer.recv(100)
        parent_end, child_end = socket.socketpair()
        if os.fork() == 0:
            parent_end.close()
            child_end.recv(1)
            os._exit(0)
        dht.shutdown()
        while peer.recv(100):
            pass
        print(hivekad.DHT(data_dir=sys.argv[1]).get_visible_maddrs() == [address])
    """
    assert script(source, tmp_path) == "True\n"


def test_ctrl_c_at_the_moment_of_a_failure_stays_a_keyboard_interrupt(script):
    output = script("""
        import hivekad

        def interrupted(*_):
            raise KeyboardInterrupt

        hivekad._errors.error_of = interrupted
        try:
            hivekad.PeerID.from_base58("no id")
        except KeyboardInterrupt:
            print("interrupted", end="")
    """)
    assert output.strip() == "interrupted"
