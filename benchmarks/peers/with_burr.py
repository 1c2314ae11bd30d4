import asyncio

from article import RUNS, START, ask, ask_async
from burr.core import ApplicationBuilder, Result, action, default, when

FIELDS = list(START)


@action(reads=FIELDS, writes=FIELDS)
def step(state, verb):
    return state.update(**ask(verb, {name: state[name] for name in FIELDS}))


@action(reads=FIELDS, writes=FIELDS)
async def async_step(state, verb):
    return state.update(**await ask_async(verb, {name: state[name] for name in FIELDS}))


def builder(step, persister, number):
    steps = {name: step.bind(verb=name.title()) for name in ("draft", "review", "revise")}
    return (
        ApplicationBuilder()
        .with_actions(**steps, done=Result(*FIELDS))
        .with_transitions(
            (["review", "revise"], "done", when(steps_left=0)),
            (["draft", "revise"], "review", default),
            ("review", "revise", default),
        )
        .with_state(**START)
        .with_entrypoint("draft")
        .with_identifiers(app_id=str(number))
        .with_state_persister(persister)
    )


def one():
    from burr.core.persistence import SQLitePersister

    persister = SQLitePersister(db_path="state.db")
    persister.initialize()
    return [builder(step, persister, 0).build().run(halt_after=["done"])[1]]


async def many():
    from burr.integrations.persisters.b_aiosqlite import AsyncSQLitePersister

    async def run(number):
        app = await builder(async_step, persister, number).abuild()
        return (await app.arun(halt_after=["done"]))[1]

    persister = await AsyncSQLitePersister.from_values(db_path="state.db")
    await persister.initialize()
    try:
        return await asyncio.gather(*map(run, range(RUNS)))
    finally:
        await persister.cleanup()


print(*(one() if RUNS == 1 else asyncio.run(many())), sep="\n")
