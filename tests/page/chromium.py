"""Drives a headless Chromium through its DevTools pipe."""

import base64
import json
import os
import shutil
import socket
import subprocess
import tempfile
from typing import Any, Optional

from .browser import Browser, Point

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--remote-debugging-pipe"]
KEY_CODES = {"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39,
             "ArrowDown": 40}
SHIFT = 8


def find_chromium() -> Optional[str]:
    return shutil.which(os.environ.get("CHROMIUM", "chromium"))


def has_sandbox() -> bool:
    """It needs user namespaces or a setuid helper. Only root goes without."""
    with tempfile.TemporaryDirectory() as folder:
        command = [str(find_chromium()), *FLAGS[:-1], f"--user-data-dir={folder}", "--dump-dom", "about:blank"]
        errors = subprocess.run(command, capture_output=True, timeout=120).stderr
    return b"No usable sandbox" not in errors and b"SUID sandbox helper" not in errors


class Chromium(Browser):
    def __init__(self) -> None:
        super().__init__()
        self.pipe, theirs = socket.socketpair()
        self.pipe.settimeout(120)
        flags = [*FLAGS, f"--user-data-dir={self.folder}", *["--no-sandbox"] * (os.geteuid() == 0)]
        # Chromium reads commands from descriptor 3 and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4<&0 </dev/null >/dev/null 2>&1', "sh", str(find_chromium()), *flags]
        self.process = subprocess.Popen(command, stdin=theirs.fileno())
        theirs.close()
        self.received = b""
        self.calls = 0
        self.loaded = False
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=target, flatten=True)
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(1280, 800)

    def close(self) -> None:
        self.session = {}
        self.call("Browser.close")
        self.process.wait()
        self.pipe.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def receive(self) -> Any:
        while b"\0" not in self.received:
            if not (more := self.pipe.recv(1 << 20)):
                raise RuntimeError("Chromium has ended")
            self.received += more
        text, self.received = self.received.split(b"\0", 1)
        message = json.loads(text)
        method = message.get("method")
        if method in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"):
            self.problems.append(message["params"])
        elif method == "Network.requestWillBeSent":
            self.requests.append(message["params"]["request"]["url"])
        self.loaded |= method == "Page.loadEventFired"
        return message

    def call(self, method: str, **params: Any) -> Any:
        self.calls += 1
        self.pipe.sendall(json.dumps({"id": self.calls, "method": method, "params": params} | self.session).encode()
                          + b"\0")
        while (message := self.receive()).get("id") != self.calls:
            pass
        if "error" in message:
            raise RuntimeError(f"{method}: {message['error']}")
        return message["result"]

    def evaluate(self, expression: str) -> Any:
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        if "exceptionDetails" in result:
            raise RuntimeError(f"{expression}: {result['exceptionDetails']}; earlier: {self.problems}")
        return result["result"].get("value")

    def resize(self, width: int, height: int) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def load(self, address: str) -> None:
        self.loaded = False
        self.call("Page.navigate", url=address)
        while not self.loaded:
            self.receive()

    def screenshot(self) -> bytes:
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def mouse(self, kind: str, place: Point) -> None:
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=place[0], y=place[1], clickCount=1,
                  button="none" if kind == "Moved" else "left")

    def key(self, key: str, shift: bool) -> None:
        code = KEY_CODES.get(key, 0)
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key, windowsVirtualKeyCode=code,
                  text="\r" if key == "Enter" else "" if code else key, modifiers=SHIFT * shift)
        self.call("Input.dispatchKeyEvent", type="keyUp", key=key, windowsVirtualKeyCode=code)
