"""What the peers share: the artifact, and one chat call through OpenAI's SDK. The arguments are STEPS and RUNS."""

import sys
from functools import cache

from openai import AsyncOpenAI, OpenAI
from pydantic import BaseModel

STEPS, RUNS = map(int, sys.argv[1:])
START = {"title": "On foxes", "body": "", "steps_left": STEPS}


class Article(BaseModel, extra="forbid"):
    title: str
    body: str
    steps_left: int


FORMAT = {
    "type": "json_schema",
    "json_schema": {"name": "article", "strict": True, "schema": Article.model_json_schema()},
}
client, async_client = cache(OpenAI), cache(AsyncOpenAI)


def request(verb, article):
    text = Article.model_construct(**article).model_dump_json()
    messages = [{"role": "system", "content": f"{verb} the article."}, {"role": "user", "content": text}]
    return {"model": "loopback", "messages": messages, "response_format": FORMAT}


def checked(response):
    return Article.model_validate_json(response.choices[0].message.content).model_dump()


def ask(verb, article):
    return checked(client().chat.completions.create(**request(verb, article)))


async def ask_async(verb, article):
    return checked(await async_client().chat.completions.create(**request(verb, article)))
