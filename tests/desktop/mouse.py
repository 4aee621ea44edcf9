"""A virtual pointer. sway's own commands can click, but they send no motion while a button is down."""

import os
import socket
import struct
import time

DISPLAY, REGISTRY, SYNC, MANAGER, POINTER = 1, 2, 3, 4, 5
LEFT_BUTTON = 0x110


class Mouse:
    def __init__(self):
        self.wayland = socket.socket(socket.AF_UNIX)
        self.wayland.connect(os.path.expandvars("$XDG_RUNTIME_DIR/$WAYLAND_DISPLAY"))
        self.events = self.wayland.makefile("rb")
        self.request(DISPLAY, 1, struct.pack("I", REGISTRY))  # get_registry
        manager = next(body for body in self.sync() if b"zwlr_virtual_pointer_manager_v1" in body)
        self.request(REGISTRY, 0, manager + struct.pack("I", MANAGER))  # bind
        self.request(MANAGER, 0, struct.pack("II", 0, POINTER))  # create_virtual_pointer

    def move(self, x, y):
        self.send(0, "ii", round(x * 256), round(y * 256))

    def move_to(self, x, y, size):
        """Moves to a point of a screen of this size."""
        self.send(1, "IIII", round(x), round(y), *size)

    def button(self, is_down):
        self.send(2, "II", LEFT_BUTTON, is_down)

    def wheel(self, notches):
        """Down is positive."""
        self.send(7, "Iii", 0, notches * 15 * 256, notches)

    def close(self):
        self.events.close()
        self.wayland.close()

    def send(self, opcode, layout, *values):
        self.request(POINTER, opcode, struct.pack(f"I{layout}", int(time.monotonic() * 1000) % 2**32, *values))
        self.request(POINTER, 4, b"")  # frame
        self.sync()

    def sync(self):
        """Waits until the compositor has handled every request, and returns the events received meanwhile."""
        self.request(DISPLAY, 0, struct.pack("I", SYNC))
        bodies = []
        while True:
            sender, word = struct.unpack("II", self.events.read(8))
            bodies.append(self.events.read((word >> 16) - 8))
            if sender == SYNC:
                return bodies

    def request(self, target, opcode, body):
        self.wayland.sendall(struct.pack("II", target, (8 + len(body)) << 16 | opcode) + body)
