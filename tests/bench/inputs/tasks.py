"""Passes messages between many asyncio tasks, over queues and a socket."""

import asyncio
import socket
from collections.abc import AsyncIterator


async def numbers(count: int) -> AsyncIterator[int]:
    for number in range(count):
        await asyncio.sleep(0)
        yield number


async def talk() -> int:
    ends = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
    total = 0
    async for number in numbers(400):
        ends[0][1].write(b"%d\n" % number)
        total += int(await ends[1][0].readline())
    for _, writer in ends:
        writer.close()
    return total


async def main() -> None:
    print(sum(await asyncio.gather(*(talk() for _ in range(100)))))


asyncio.run(main())
