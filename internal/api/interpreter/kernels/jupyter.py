# The Python kernel: it starts Jupyter's ipykernel, and passes runs to it. kernel.go has the protocol.
import sys

del sys.path[0]  # a json.py in the working folder must not stand in for the library's

import codecs, contextlib, hmac, json, os, queue, re, secrets, shutil, signal, site, socket, subprocess
import tempfile, threading, time

try:
    import importlib.util
    from jupyter_client.connect import write_connection_file
    from jupyter_client.session import Session
    import zmq

    if not importlib.util.find_spec("ipykernel"):
        raise ImportError
except ImportError:
    sys.exit(f"{sys.executable} has no ipykernel; run `pip install ipykernel`, or install python3-ipykernel")

SECRET = os.environ.pop("NATIVESANDBOX_KERNEL_SECRET").encode() + b"\n"
STUCK_STATUS = 75
STUCK_SECONDS = 10
INTERRUPT_SECONDS = 2
CHUNK = 1 << 16
COLOURS = re.compile(r"\x1b\[[0-9;]*m")
FORMATS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/javascript": "javascript",
    "application/json": "json",
    "application/x-columns+json": "data",
    "application/x-chart+json": "chart",
}

# These run in ipykernel, each in a namespace of its own.
CHARTS = sys.argv[1]
SETUP = """
import json, os, sys
from IPython import get_ipython
from IPython.core.formatters import BaseFormatter

MOST_ITEMS = 100_000
MOST_JSON = 4 << 20
shell = get_ipython()
sys.stdout.fileno = lambda: 1
sys.stderr.fileno = lambda: 2


def bounded(text):
    return json.loads(text) if len(text) <= MOST_JSON else None


def columns(frame):
    if frame.size > MOST_ITEMS:
        return None
    table = bounded(frame.to_json(orient="split", date_format="iso", double_precision=15, default_handler=str))
    return {str(name): [row[i] for row in table["data"]] for i, name in enumerate(frame.columns)}


class Columns(BaseFormatter):
    def __call__(self, value):
        try:
            return columns(value) if isinstance(value, sys.modules["pandas"].DataFrame) else None
        except Exception:
            return None  # the other formats still show it


def plain_json(value):
    try:
        return bounded(json.dumps(value, allow_nan=False)) if len(value) <= MOST_ITEMS else None
    except Exception:
        return None


formatters = shell.display_formatter.formatters
formatters["application/x-columns+json"] = Columns(parent=shell.display_formatter)
formatters["application/json"].for_type(dict, plain_json)
formatters["application/json"].for_type(list, plain_json)
replaced = {}


def lay_variables(variables):
    while replaced:
        name, value = replaced.popitem()
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    for name, value in variables.items():
        replaced[name] = os.environ.get(name)
        os.environ[name] = value


shell.lay_variables = lay_variables
"""


class Run:
    """One connection, whose closing asks for an interrupt."""

    def __init__(self, connection, request):
        self.connection = connection
        self.code = request["code"]
        self.variables = request["env"] or {}
        self.has_begun = False
        self.left_at = None
        self.interrupted_at = 0

    def leave(self):
        self.left_at = self.left_at or time.monotonic()

    def send(self, kind, **fields):
        if self.left_at:
            return
        line = json.dumps({"type": kind, **fields}, ensure_ascii=False, default=str) + "\n"
        try:
            self.connection.sendall(line.encode(errors="replace"))
        except OSError:
            self.leave()

    def write(self, stream, text):
        for start in range(0, len(text), CHUNK):
            self.send(stream, text=text[start : start + CHUNK])

    def show(self, kind, content):
        if kind == "execute_input":
            self.has_begun = True
            self.send("number_of_executions", execution_count=content["execution_count"])
        elif kind == "stream":
            self.write(content["name"], content["text"])
        elif kind in ("execute_result", "display_data", "update_display_data") and content["data"]:
            self.send("result", is_main_result=kind == "execute_result", **formats_of(content["data"]))
        elif kind == "error":
            traceback = COLOURS.sub("", "\n".join(content["traceback"]))
            self.send("error", name=content["ename"], value=content["evalue"], traceback=traceback)


def formats_of(bundle):
    formats = {}
    for mime_type, value in bundle.items():
        name = FORMATS.get(mime_type)
        if name in ("json", "data", "chart") or name and isinstance(value, str):
            formats[name] = value
        else:
            formats.setdefault("extra", {})[mime_type] = value
    for name in formats.keys() & {"png", "jpeg", "pdf"}:
        formats[name] = "".join(formats[name].split())
    # E2B gives a string without the quotes of its repr.
    quoted = re.fullmatch(r"""(['"])(.*)\1""", formats.get("text", ""))
    if quoted:
        formats["text"] = quoted[2]
    return formats


class Kernel:
    def __init__(self, folder):
        self.session = Session(key=secrets.token_hex().encode())
        file, ports = write_connection_file(folder + "/json", transport="ipc", ip=folder + "/s", key=self.session.key)
        # Jupyter's own capture of what subprocesses write can lag behind the end of a run, so these pipes take it.
        options = ["--IPKernelApp.capture_fd_output=False", "--HistoryManager.hist_file=:memory:"]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "ipykernel_launcher", "-f", file, *options],
            env={**os.environ, "JPY_PARENT_PID": str(os.getpid())},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        self.pipes = {}
        for name, pipe in ("stdout", self.process.stdout), ("stderr", self.process.stderr):
            os.set_blocking(pipe.fileno(), False)
            self.pipes[pipe.fileno()] = name, codecs.getincrementaldecoder("utf-8")("replace")
        context = zmq.Context.instance()
        context.linger = 0
        context.rcvhwm = 0  # or output is lost while the client is behind
        self.shell, iopub = self.channels = context.socket(zmq.DEALER), context.socket(zmq.SUB)
        iopub.subscribe(b"")
        iopub.connect(f"ipc://{folder}/s-{ports['iopub_port']}")
        self.shell.connect(f"ipc://{folder}/s-{ports['shell_port']}")
        self.runs = queue.Queue()
        self.woken, self.waker = os.pipe()
        self.run = None
        self.is_ready = False
        threading.Thread(target=self.await_death, daemon=True).start()

    def wake(self):
        os.write(self.waker, b".")

    def await_death(self):
        self.process.wait()
        self.wake()

    def prepare(self):
        while not any(message["msg_type"] == "status" for message in self.poll(0.2)):
            # Its status is lost until the subscription has been made.
            self.session.send(self.shell, "kernel_info_request")
        for program in SETUP, CHARTS:
            self.execute(f"exec({program!r}, {{}})", silent=True)
        self.is_ready = True

    def poll(self, seconds):
        """Waits for something to happen, and returns the kernel's messages."""
        poller = zmq.Poller()
        sources = [*self.channels, *self.pipes, self.woken]
        if self.run and not self.run.left_at:
            sources.append(self.run.connection.fileno())
        for source in sources:
            poller.register(source, zmq.POLLIN)
        messages = []
        for source, _ in poller.poll(seconds and seconds * 1000):
            if source in self.channels:
                messages.append(self.session.recv(source, mode=0)[1])
            elif source in self.pipes:
                self.read_pipe(source)
            elif source == self.woken:
                os.read(self.woken, CHUNK)
            else:
                self.run.leave()
        status = self.process.returncode
        if status is not None and not messages:
            self.read_pipes()
            sys.exit(status if status >= 0 else 128 - status)
        return messages

    def read_pipe(self, pipe):
        name, decoder = self.pipes[pipe]
        try:
            data = os.read(pipe, 16 * CHUNK)
        except BlockingIOError:
            return
        if not data:
            del self.pipes[pipe]
        if self.run:
            self.run.write(name, decoder.decode(data))
        elif not self.is_ready:
            os.write(2, data)  # it says why a kernel cannot start

    def read_pipes(self):
        for pipe in list(self.pipes):
            self.read_pipe(pipe)

    def execute(self, code, silent=False):
        content = {"code": code, "silent": silent, "allow_stdin": False, "stop_on_error": False}
        request = self.session.send(self.shell, "execute_request", content)["header"]["msg_id"]
        while True:
            for message in self.poll(0.25):
                if message["parent_header"].get("msg_id") != request:
                    continue
                if message["content"].get("execution_state") == "idle":
                    return self.read_pipes()
                if not silent:
                    self.run.show(message["msg_type"], message["content"])
            if not silent and self.run.left_at and self.run.has_begun:
                self.interrupt(self.run)

    def interrupt(self, run):
        now = time.monotonic()
        if now - run.left_at > STUCK_SECONDS and not self.runs.empty():
            self.process.kill()
            sys.exit(STUCK_STATUS)
        if now - run.interrupted_at > INTERRUPT_SECONDS and self.process.returncode is None:
            run.interrupted_at = now
            os.killpg(self.process.pid, signal.SIGINT)
            self.session.send(self.shell, "kernel_info_request")  # code that awaits sleeps on until its loop is woken

    def lay_variables(self, variables):
        self.execute(f"__import__('IPython').get_ipython().lay_variables({variables!r})", silent=True)

    def serve(self, run):
        self.run = run
        self.poll(0)  # its client may have left while it waited
        if run.variables:
            self.lay_variables(run.variables)
        if not run.left_at:
            self.execute(run.code)
        if run.variables:
            self.lay_variables({})
        run.send("end_of_execution")
        run.connection.close()
        self.run = None

    def admit(self, connection):
        try:
            connection.settimeout(STUCK_SECONDS)
            with connection.makefile("rb") as lines:
                if not hmac.compare_digest(lines.readline(len(SECRET)), SECRET):
                    return connection.close()
                connection.settimeout(None)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.runs.put(Run(connection, json.loads(lines.readline())))
            self.wake()
        except (OSError, ValueError):
            connection.close()

    def accept(self, listener):
        while True:
            self.admit(listener.accept()[0])


def make_user_site():
    """pip installs there for a user who is not root, and Python looks there only if it was there at its start."""
    if site.ENABLE_USER_SITE:
        with contextlib.suppress(OSError):
            os.makedirs(site.getusersitepackages(), exist_ok=True)


def main():
    make_user_site()
    # Connected sockets need no names, so the folder goes at once and no snapshot holds it.
    folder = tempfile.mkdtemp()
    try:
        kernel = Kernel(folder)
        kernel.prepare()
    finally:
        shutil.rmtree(folder)
    listener = socket.create_server(("127.0.0.1", 0), backlog=512)
    threading.Thread(target=kernel.accept, args=[listener], daemon=True).start()
    print(listener.getsockname()[1], flush=True)
    while True:
        if kernel.runs.empty():
            kernel.poll(None)
        else:
            kernel.serve(kernel.runs.get())


main()
