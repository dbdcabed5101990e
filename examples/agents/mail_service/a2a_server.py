"""The same agent behind the Agent2Agent protocol."""

import asyncio
from collections import defaultdict

import mailer
from a2a.helpers import new_text_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCard, AgentInterface
from starlette.applications import Starlette

sessions = defaultdict(list)


class Mailer(AgentExecutor):
    async def execute(self, context, event_queue):
        history = sessions[context.context_id]
        history.append({"role": "user", "content": context.get_user_input()})
        text = await asyncio.to_thread(mailer.reply, history)
        history.append({"role": "assistant", "content": text})
        await event_queue.enqueue_event(new_text_message(text, context_id=context.context_id))

    async def cancel(self, context, event_queue):
        pass


interface = AgentInterface(
    url="http://localhost:8000/a2a", protocol_binding="JSONRPC", protocol_version="1.0"
)
card = AgentCard(name="mailer", supported_interfaces=[interface])
handler = DefaultRequestHandler(Mailer(), InMemoryTaskStore(), card)
app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/a2a")])
