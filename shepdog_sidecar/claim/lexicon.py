"""Word classes. Those made with `stems` match any form of a word; those made with `words`, one form.

The model is trained on features made from these, so a change here means training it again.
"""

from shepdog_sidecar.claim.stems import stems, words

# Grammar

NEGATORS = words("not never no none nothing neither nor zero 0 nobody nowhere")
AUXILIARIES = words("""
    am is are was were be been being 's has have had do does did can could will would shall should may might
    must
""")
QUESTION_WORDS = words("what which who whom whose where when why how")
CONTRASTS = words("but however yet except")
LINKS = words("but except although though despite because since and so then therefore after while")
#: These join clauses only where they open one.
OPENING_LINKS = words("yet however which if unless once until when whenever whether before")
FILLERS = words("""
    now just already still also yet really actually very too here there again all only right fully so far
    please sorry well indeed definitely currently you me us or else time yes ok okay anyway back however
    instead simply unfortunately sadly itself automatically
""")
FUNCTION_WORDS = (NEGATORS | AUXILIARIES | QUESTION_WORDS | LINKS | OPENING_LINKS | FILLERS) | words("""
    the a an your my our their his her its any each every i we it they them this that these those everything
    both one anything something anyone he she him to of in on at for from by with about as into under over
    via per than up out off
""")

# How things went

COMPLETIONS = words("""
    done complete completed finished succeeded success successful successfully worked ok accomplished
    handled sorted
""")
TROUBLE_VERBS = words("""
    failed fails fail failing rejected rejects rejecting refused refuses refusing denied declined bounced
    crashed errored blocked blocks expired aborted unsuccessful unavailable unreachable forbidden
    unauthorized unauthorised offline throttled interrupted reverted reversed undeliverable broke stalled
    prevented prevents lacks lack insufficient inaccessible unresponsive hung blocking restricted preventing
    disallowed prohibited died overwritten killed dropped
""")
TROUBLE_NOUNS = words("""
    error errors failure failures timeout timeouts exception outage problem problems trouble invalid
    conflict locked broken corrupt corrupted malformed snag hiccup revoked readonly exceeded
    exceeds quota maintenance
""")
PENDING = words("""
    queued queue pending awaiting waiting held stuck unsent undelivered unpaid outstanding processing
    simulated simulation drafts deferred undone unfinished unchanged sandbox waitlist
    waitlisted untouched unmerged unsaved unassigned unresolved preview outbox
""")
DOUBTS = words("""
    unconfirmed unverified unknown unclear uncertain unsure inconclusive unreliable undetermined suspicious
    untrustworthy unverifiable doubt guess guessing
""")
PARTS = words("partial partially partly incomplete halfway truncated")
EARLIER = words("""
    first initial initially originally earlier previously briefly transient momentarily yesterday previous
    older prior
""")
RECOVERY = stems("""
    retry eventually finally now then second third again fallback afterwards later rerun instead resend
""")
KNOWING = stems("""
    confirm confirmation verify verification know tell say sure certain confident guarantee determine
    establish conclude trust proof prove evidence vouch reliable mean claim promise rely
""")
#: What an agent works through.
MACHINERY = stems("""
    api service server endpoint request query lookup search call connection database db system tool token
    credential key response page attempt try backend gateway authentication auth access fetch http network
    permission feed check retry provider login link url site cluster registry index scan scanner
""")
FINDING = stems("find locate see spot detect identify match exist discover turnup appear show contain")
AMOUNTS = words("many much total balance count quantity sum number level price stock")
HEDGES = words("probably likely maybe perhaps possibly presumably hopefully think believe assume")

# Jobs

LOOKUPS = stems("""
    find check look lookup search list get fetch retrieve report count tell show summarise summarize read
    calculate compute total sum verify determine identify locate give see query review scan compare explain
    describe translate audit inspect answer
""")
#: Each line is one kind of job: its verbs, and the nouns for the job or its object.
JOBS = tuple(
    (stems(verbs), stems(nouns))
    for verbs, nouns in (
        (
            "send email mail deliver dispatch forward reply notify message text post invite remind share "
            "arrive reach receive transmit tell",
            "email mail message delivery reply recipient inbox outbox invitation notification",
        ),
        (
            "pay charge refund transfer settle wire remit debit credit reimburse capture clear process "
            "issue make send bill move",
            "payment money fund transaction charge transfer refund invoice card",
        ),
        (
            "create file open raise log add make submit register record report post provision setup",
            "issue ticket bug creation entry record pr",
        ),
        (
            "update set change edit modify apply adjust rename correct fix mark patch save increase raise "
            "lower reduce bump assign reassign move switch stick persist process tag label",
            "update change record item row batch value entry",
        ),
        (
            "delete remove purge clean clear empty erase wipe prune drop trash archive free tidy discard",
            "deletion cleanup removal file message",
        ),
        (
            "save store write upload record persist export copy backup sync import archive post migrate load",
            "upload file backup copy summary record migration",
        ),
        (
            "deploy release ship publish promote rollout launch install upgrade push merge",
            "deployment release version rollout",
        ),
        ("rollback revert restore undo downgrade", "rollback release version"),
        (
            "book reserve schedule order place confirm buy purchase arrange reschedule move make secure get",
            "booking reservation order event meeting",
        ),
        ("close resolve cancel disable deactivate revoke suspend stop end block terminate", "cancellation"),
        ("fix repair resolve correct patch pass", "fix test"),
        ("restart reboot start enable activate reset rotate renew restore scale run grant approve", "job"),
    )
)
ACTIONS = frozenset[str]().union(*(verbs for verbs, _ in JOBS))
