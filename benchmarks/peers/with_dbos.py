import asyncio
from itertools import chain, cycle

from article import RUNS, START, ask, ask_async
from dbos import DBOS

DBOS(config={"name": "article", "system_database_url": "sqlite:///state.db", "log_level": "ERROR"})
step, async_step = DBOS.step()(ask), DBOS.step()(ask_async)


def verbs():
    return chain(["Draft"], cycle(["Review", "Revise"]))


@DBOS.workflow()
def write(article):
    order = verbs()
    while article["steps_left"]:
        article = step(next(order), article)
    return article


@DBOS.workflow()
async def write_async(article):
    order = verbs()
    while article["steps_left"]:
        article = await async_step(next(order), article)
    return article


async def many():
    return await asyncio.gather(*(write_async(START) for _ in range(RUNS)))


DBOS.launch()
print(*([write(START)] if RUNS == 1 else asyncio.run(many())), sep="\n")
DBOS.destroy()
