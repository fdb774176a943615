"""Drives a headless Firefox through WebDriver BiDi, on a WebSocket that it opens on the loopback address."""

import base64
import json
import os
import re
import shutil
import socket
import struct
import subprocess
import time
from pathlib import Path
from typing import Any, Optional

from .browser import Browser, Point

KEYS = {"Backspace": "\ue003", "Tab": "\ue004", "Enter": "\ue006", "Escape": "\ue00c", "ArrowLeft": "\ue012",
        "ArrowUp": "\ue013", "ArrowRight": "\ue014", "ArrowDown": "\ue015"}
SHIFT = "\ue008"


def find_firefox() -> Optional[str]:
    return shutil.which(os.environ.get("FIREFOX", "firefox-esr"))


class Firefox(Browser):
    def __init__(self) -> None:
        super().__init__()
        log = Path(self.folder, "log")
        Path(self.folder, "user.js").write_text('user_pref("network.dns.disabled", true);')
        with log.open("wb") as errors:
            self.process = subprocess.Popen(
                [str(find_firefox()), "--headless", "--no-remote", "--profile", self.folder,
                 "--remote-debugging-port", "0", "about:blank"],
                stdout=errors, stderr=errors, env=os.environ | {"HOME": self.folder})
        while not (found := re.search(r"BiDi listening on ws://127.0.0.1:(\d+)\n", log.read_text())):
            if self.process.poll() is not None:
                raise RuntimeError(f"Firefox has ended: {log.read_text()}")
            time.sleep(0.05)
        self.socket = socket.create_connection(("127.0.0.1", int(found[1])), 120)
        self.socket.sendall(f"GET /session HTTP/1.1\r\nHost: 127.0.0.1:{found[1]}\r\nUpgrade: websocket\r\n"
                            f"Connection: Upgrade\r\nSec-WebSocket-Key: {'A' * 22}==\r\n"
                            "Sec-WebSocket-Version: 13\r\n\r\n".encode())
        self.stream = self.socket.makefile("rb")
        while self.stream.readline().strip():
            pass
        self.calls = 0
        self.call("session.new", capabilities={})
        self.context = self.call("browsingContext.create", type="tab")["context"]
        self.call("session.subscribe", events=["log.entryAdded", "network.beforeRequestSent"], contexts=[self.context])
        self.resize(1280, 800)

    def close(self) -> None:
        self.call("browser.close")
        self.process.wait()
        self.stream.close()
        self.socket.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def receive(self) -> Any:
        _, size = struct.unpack("!BB", self.stream.read(2))
        if size >= 126:
            size = int.from_bytes(self.stream.read(2 if size == 126 else 8), "big")
        message = json.loads(self.stream.read(size))
        if message.get("method") == "log.entryAdded":
            self.problems.append(message["params"])
        elif message.get("method") == "network.beforeRequestSent":
            self.requests.append(message["params"]["request"]["url"])
        return message

    def call(self, method: str, **params: Any) -> Any:
        self.calls += 1
        text = json.dumps({"id": self.calls, "method": method, "params": params}).encode().ljust(126)
        self.socket.sendall(struct.pack("!BBHI", 0x81, 0x80 | 126, len(text), 0x01010101)  # The last is the mask.
                            + bytes(byte ^ 1 for byte in text))
        while (message := self.receive()).get("id") != self.calls:
            pass
        if "error" in message:
            raise RuntimeError(f"{method}: {message['message']}")
        return message["result"]

    def evaluate(self, expression: str) -> Any:
        """Values come back as a tree of types, so the page makes JSON of them."""
        target = {"context": self.context}
        result = self.call("script.evaluate", expression=expression, target=target, awaitPromise=True,
                           resultOwnership="root")
        if "exceptionDetails" in result:
            raise RuntimeError(f"{expression}: {result['exceptionDetails']}; earlier: {self.problems}")
        if "handle" not in result["result"]:
            return result["result"].get("value")
        return json.loads(self.call("script.callFunction", functionDeclaration="each => JSON.stringify(each)",
                                    arguments=[{"handle": result["result"]["handle"]}], target=target,
                                    awaitPromise=False)["result"]["value"])

    def resize(self, width: int, height: int) -> None:
        self.call("browsingContext.setViewport", context=self.context, viewport={"width": width, "height": height})

    def load(self, address: str) -> None:
        self.call("browsingContext.navigate", context=self.context, url=address, wait="complete")

    def screenshot(self) -> bytes:
        return base64.b64decode(self.call("browsingContext.captureScreenshot", context=self.context)["data"])

    def act(self, device: str, *actions: Any) -> None:
        self.call("input.performActions", context=self.context,
                  actions=[{"type": device, "id": device, "actions": actions}])

    def mouse(self, kind: str, place: Point) -> None:
        button = {"Pressed": ["pointerDown"], "Released": ["pointerUp"]}.get(kind, [])
        self.act("pointer", {"type": "pointerMove", "x": int(place[0]), "y": int(place[1])},
                 *({"type": each, "button": 0} for each in button))

    def key(self, key: str, shift: bool) -> None:
        held = [SHIFT] * shift + [KEYS.get(key, key)]
        self.act("key", *({"type": "keyDown", "value": each} for each in held),
                 *({"type": "keyUp", "value": each} for each in reversed(held)))
