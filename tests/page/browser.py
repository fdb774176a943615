"""Drives a headless Chromium through its DevTools pipe, as a user would: with the pointer and the keys."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Optional, Union

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--remote-debugging-pipe"]
KEY_CODES = {"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39,
             "ArrowDown": 40}
SHIFT = 8
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def find_chromium() -> Optional[str]:
    return shutil.which(os.environ.get("CHROMIUM", "chromium"))


def has_sandbox() -> bool:
    """It needs user namespaces or a setuid helper. Only root goes without."""
    with tempfile.TemporaryDirectory() as folder:
        command = [str(find_chromium()), *FLAGS[:-1], f"--user-data-dir={folder}", "--dump-dom", "about:blank"]
        errors = subprocess.run(command, capture_output=True, timeout=120).stderr
    return b"No usable sandbox" not in errors and b"SUID sandbox helper" not in errors


class Browser:
    """One tab. `problems` collects console messages and exceptions, and `requests` every address asked for."""

    def __init__(self, width: int = 1280, height: int = 800, scale: float = 1) -> None:
        self.folder = tempfile.mkdtemp()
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
        self.problems: list[Any] = []
        self.requests: list[str] = []
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=target, flatten=True)
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=scale,
                  mobile=False)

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

    def open(self, path: Union[str, Path]) -> None:
        """Returns once the page is painted."""
        self.loaded = False
        self.problems, self.requests = [], []
        self.call("Page.navigate", url=Path(path).resolve().as_uri())
        while not self.loaded:
            self.receive()
        self.evaluate(PAINTED)

    def texts(self, selector: str) -> list[str]:
        """Of the elements that are shown."""
        found: list[str] = self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})]"
                                         ".filter(each => each.checkVisibility()).map(each => each.textContent)")
        return found

    def text(self, selector: str) -> str:
        return "".join(self.texts(selector))

    def place(self, selector: str, across: float = 0.5, down: float = 8) -> tuple[float, float]:
        """A point in an element: a share of its width, and pixels from its top."""
        box = self.evaluate(f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()")
        return box["x"] + across * box["width"], box["y"] + down

    def mouse(self, kind: str, place: tuple[float, float]) -> None:
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=place[0], y=place[1], clickCount=1,
                  button="none" if kind == "Moved" else "left")

    def drag(self, start: tuple[float, float], end: tuple[float, float]) -> None:
        self.mouse("Pressed", start)
        self.mouse("Released", end)
        self.evaluate(PAINTED)

    def click(self, selector: str, across: float = 0.5, down: float = 8) -> None:
        place = self.place(selector, across, down)
        self.drag(place, place)

    def press(self, *keys: str, modifiers: int = 0) -> None:
        for key in keys:
            code = KEY_CODES.get(key, 0)
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, windowsVirtualKeyCode=code,
                      text="\r" if key == "Enter" else "" if code else key, modifiers=modifiers)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key, windowsVirtualKeyCode=code)
        self.evaluate(PAINTED)

    def choose(self, menu: str, label: str) -> None:
        self.evaluate(f"{{ const menu = document.getElementById({json.dumps(menu)});"
                      f"menu.value = [...menu.options].find(each => each.text === {json.dumps(label)}).value;"
                      f"menu.dispatchEvent(new Event('change')); {PAINTED} }}")
