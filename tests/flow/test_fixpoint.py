import random

import networkx
import pytest

from liftls.db.queries import Database, Input, Query
from liftls.flow.fixpoint import Fixpoint

edges = Input("edges", ())
facts = Input("facts", frozenset())
comments = Input("comments", "")


def gather(db, node, summary_of):
    comments(db, node)
    return facts(db, node).union(*map(summary_of, edges(db, node)))


REACHED = Fixpoint(
    "reached",
    successors=edges,
    transfer=gather,
    summarise=frozenset,
    bottom=frozenset(),
    join=frozenset.union,
)


def database(graph):
    db = Database()
    for node, successors in graph.items():
        db.assign(edges, node, tuple(successors))
        db.assign(facts, node, frozenset([node]))
    return db


@pytest.mark.parametrize("seed", range(30))
def test_components_and_summaries_follow_random_edits(seed):
    rng = random.Random(seed)
    nodes = range(14)
    graph = {node: rng.sample(nodes, rng.randrange(3)) for node in nodes}
    db = database(graph)
    for _ in range(25):
        for node in rng.sample(nodes, rng.randrange(1, 4)):
            graph[node] = rng.sample(nodes, rng.randrange(3))
            db.assign(edges, node, tuple(graph[node]))
        peer, cold = networkx.DiGraph(graph), database(graph)
        for node in rng.sample(nodes, rng.randrange(1, len(nodes))):
            cycle = next(group for group in networkx.strongly_connected_components(peer) if node in group)
            is_cycle = len(cycle) > 1 or node in graph[node]
            assert REACHED.summary(db, node) == networkx.descendants(peer, node) | {node}
            assert set(REACHED.component(db, node)) == (cycle if is_cycle else set())
            assert REACHED.component(db, node) == REACHED.component(cold, node)
        if rng.random() < 0.3:
            db.keep(REACHED.component.leader, rng.choice(nodes))
            db.collect()


def test_no_depth_hides_a_result_and_the_work_is_linear():
    length = 5_000
    db = database({node: [node + 1] for node in range(length)})
    for node in range(length):
        db.assign(facts, node, frozenset())
    db.assign(facts, length, frozenset(["end"]))
    assert REACHED.summary(db, 0) == {"end"}
    assert db.runs["reached.detail"] < 3 * length
    db.assign(facts, length, frozenset(["other"]))
    assert REACHED.summary(db, 0) == {"other"}


def test_an_edit_that_keeps_a_summary_does_not_solve_its_cycle_again():
    db = database({node: [(node + 1) % 50] for node in range(50)})
    REACHED.summary(db, 0)
    db.runs.clear()
    db.assign(comments, 7, "changed")
    REACHED.summary(db, 0)
    assert db.runs["reached.solution"] == 0
    assert 0 < db.runs["reached.step"] <= 3


def test_widening_ends_a_summary_that_would_grow_for_ever():
    def count(widen):
        return Fixpoint(
            "count",
            successors=edges,
            transfer=lambda db, node, summary_of: summary_of(node) + 1,
            summarise=float,
            bottom=0,
            join=max,
            widen=widen,
        )

    assert count(lambda old, new: float("inf")).summary(database({0: [0]}), 0) == float("inf")
    with pytest.raises(RecursionError, match="does not converge"):
        count(None).summary(database({0: [0]}), 0)


def test_a_query_that_depends_on_itself_fails_with_a_message():
    @Query
    def circular(db, key):
        return circular(db, (key + 1) % 3)

    with pytest.raises(RecursionError, match="depends on itself"):
        circular(Database(), 0)
