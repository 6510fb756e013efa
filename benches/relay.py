"""usage: relay.py PORT DELAY RATE

Relays a loopback port, and prints its own. Requests arrive DELAY seconds late, and answers flow at RATE bytes a second.
"""

import asyncio
import contextlib
import sys
import time

PORT, DELAY, RATE = int(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3])


async def pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay: float, rate: int) -> None:
    on_the_wire: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(64)

    async def receive() -> None:
        with contextlib.suppress(OSError):
            while data := await reader.read(16 << 10 if rate else 1 << 20):
                await on_the_wire.put((time.monotonic() + delay, data))
        await on_the_wire.put((0, b""))

    receiving = asyncio.create_task(receive())
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while (item := await on_the_wire.get())[1]:
            due, data = item
            await asyncio.sleep(len(data) / rate if rate else max(due - time.monotonic(), 0))
            writer.write(data)
            await writer.drain()
    receiving.cancel()


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    server_reader, server_writer = await asyncio.open_connection("127.0.0.1", PORT, limit=1 << 20)
    await asyncio.gather(pump(reader, server_writer, DELAY, 0), pump(server_reader, writer, 0, RATE))


async def main() -> None:
    server = await asyncio.start_server(serve, "127.0.0.1", 0, limit=1 << 20)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


asyncio.run(main())
