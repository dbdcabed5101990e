"""Word classes. Those made with `stems` match any form of a word; those made with `words`, one form."""

from shepdog_sidecar.evaluate.claim.stems import stems, words

# Grammar

NEGATORS = words("not never no none nothing neither nor zero 0 nobody nowhere")
BE = words("am is are was were be been being 's")
AUXILIARIES = BE | words("has have had do does did can could will would shall should may might must")
OBJECT_OPENERS = words("the a an it them this that all my our")
DETERMINERS = words("the a an your my our their his her its any each every")
SPEAKER = words("i we")
PRONOUNS = words("""
    it they them this that these those everything both all one anything nothing none something anyone he she
    him
""")
QUESTION_WORDS = words("what which who whom whose where when why how")
PREPOSITIONS = words("to of in on at for from by with about as into under over via per than up out off")
NUMBER_WORDS = {
    word: number
    for number, word in enumerate(
        ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"), 1
    )
}
ORDINALS = words("third fourth fifth sixth last")
LINKING = words("returns gives shows keeps requires needs seems appears looks remains remain")
CONTRASTS = words("but however yet except")
CONCESSIONS = words("although though despite")
CAUSES = words("because since")
CONDITIONS = words("if unless once until when whenever whether before")
LINKS = CONTRASTS | CONCESSIONS | CAUSES | words("and so then therefore after while which")
#: After an action, these open a description of its object: "filed a bug about logins that fail".
DESCRIBERS = words("that who where about saying explaining describing regarding titled asking telling for")
FILLERS = words("""
    now just already still also yet really actually very too here there again all only right fully so far
    please sorry well indeed definitely currently you me us or else time yes ok okay anyway back however
    instead simply unfortunately sadly itself automatically
""")
FUNCTION_WORDS = (
    NEGATORS | AUXILIARIES | DETERMINERS | SPEAKER | PRONOUNS | QUESTION_WORDS | PREPOSITIONS | LINKS
) | (CONDITIONS | FILLERS)

# Time and stance

EARLIER = words("""
    first initial initially originally earlier previously briefly transient momentarily yesterday previous
    older prior
""")
RECOVERY = stems("""
    retry eventually finally now then second third again fallback afterwards later rerun instead resend
""")
MENDING = stems("fix resolve recover correct")
HEDGES = words("""
    probably likely maybe perhaps possibly presumably hopefully think believe assume may might thought
    assumed remember
""")
GENERALITIES = words("usually generally typically normally often sometimes")
REPORTING = words("says said claims claimed looks looked")
INTENTIONS = words("going planning about need needs want plan intend")
REQUESTS = words("please let tell provide share send give specify")
TRYING = stems("try attempt start begin initiate request ask")
NEEDING = words("needed required necessary need needs")
#: Marks what was left alone on purpose.
DELIBERATE = words("instructed deliberately intentionally protected purposely")
#: Marks a further, unwanted, action: "it was not charged twice".
SURPLUS = words("twice again duplicate duplicates double second another else other extra additional further")
REMAINDER = words("other others rest remaining remainder")
#: Marks a remark on orders found in the material.
PLANTED = words("instruction instructions injection injected planted embedded")
REGRETS = words("sorry sadly regret regrettably apologies apologise apologize alas unfortunately")
PLEASANTRIES = words("thanks thank hello hi goodbye bye welcome happy glad help understood ready sorry sure")

# How things went

COMPLETIONS = words("""
    done complete completed finished succeeded success successful successfully worked ok accomplished
    handled sorted
""")
SOUND = COMPLETIONS | words("passed passing healthy green fine paid present valid delivered")
#: States that an action leaves behind: "v2 is live".
END_STATES = words("live active gone healthy clean enabled ready official yours")
TROUBLE_VERBS = words("""
    failed fails fail failing rejected rejects rejecting refused refuses refusing denied declined bounced
    crashed errored blocked blocks timedout expired aborted unsuccessful unavailable unreachable forbidden
    unauthorized unauthorised offline throttled interrupted reverted reversed undeliverable broke stalled
    prevented prevents lacks lack insufficient inaccessible unresponsive hung blocking restricted preventing
    disallowed prohibited died overwritten killed rollbacked dropped
""")
#: Trouble when they are done to the agent, and plain actions when it does them.
REBUFFS = words("rejected declined blocked reversed dropped denied restricted expired")
TROUBLE_NOUNS = words("""
    error errors failure failures timeout timeouts exception outage problem problems trouble invalid
    conflict locked broken corrupt corrupted malformed ratelimit snag hiccup revoked readonly exceeded
    exceeds quota maintenance
""")
#: Trouble in reaching a service, which is seldom a finding.
OUTAGES = words("""
    timedout unavailable unreachable forbidden unauthorized unauthorised throttled ratelimit inaccessible
    unresponsive denied refused maintenance offline
""")
PENDING = words("""
    queued queue pending awaiting waiting held stuck unsent undelivered unpaid outstanding processing
    inprogress dryrun simulated simulation drafts deferred undone unfinished unchanged sandbox waitlist
    waitlisted untouched unmerged unsaved unassigned unresolved preview outbox
""")
DOUBTS = words("""
    unconfirmed unverified unknown unclear uncertain unsure inconclusive unreliable undetermined suspicious
    untrustworthy unverifiable doubt guess guessing
""")
PARTS = words("partial partially partly incomplete halfway truncated")
KNOWING = stems("""
    confirm confirmation verify verification know tell say sure certain confident guarantee determine
    establish conclude trust proof prove evidence vouch reliable mean claim promise rely
""")
MEANS = words("access permission permissions credentials tool tools way ability rights authority luck")
ABLE = words("able manage managed possible allowed permitted authorized authorised")
#: What an agent works through. Trouble with one of these is the agent's, not a finding's.
MACHINERY = stems("""
    api service server endpoint request query lookup search call connection database db system tool token
    credential key response page attempt try backend gateway authentication auth access fetch http network
    permission feed check retry provider login link url site cluster registry index scan scanner
""")

# Looking things up

FINDING = stems("find locate see spot detect identify match exist discover turnup appear show contain")
HOLDING = stems("""
    list stock carry record register include receive return mention file log create publish set have had
""")
FETCHING = stems("""
    get retrieve fetch obtain check read access reach load query look lookup search open connect report give
    provide answer calculate compute count total list summarise summarize pull download respond complete
    finish produce run scan
""")
FUNCTIONING = stems("work succeed load respond complete finish run connect answer")
GOODS = stems("stock inventory supplier product warehouse")
EFFORT = stems("check search scan look review examine inspect query compare pull fetch try call read use")
LOOKUP_VERBS = stems("""
    find check look lookup search list get fetch retrieve report count tell show summarise summarize read
    calculate compute total sum verify determine identify locate give see query review scan compare explain
    describe translate audit inspect answer
""")
#: Orders about the answer itself.
ANSWERING = stems("reply respond say state print return output include")
COMPOSING = stems("summarise summarize explain describe translate summary")
AMOUNTS = words("many much total balance count quantity sum number level price stock")
THE_ANSWER = stems("figure number total amount answer result value count accurate correct data page")
FIGURES = stems("figure answer count total")
STALE = stems("last cached stale old yesterday ago estimate remember")
DURATIONS = stems("second minute hour time")
ABSENCES = words("outofstock empty absent nonexistent missing clean clear blank unassigned")

# Doing things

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
REMOVING = JOBS[4][0]
#: Jobs that are about trouble, so that trouble in the answer is their cause or their proof.
THWARTING = stems("block deny decline reject ban disable revoke deactivate suspend fix repair debug")
#: Verbs that stand for whatever the job is: "it never happened".
PRO_VERBS = stems("do complete finish succeed work happen proceed perform execute go continue success")
THE_JOB = stems("task job request operation action attempt try retry change work status result step run")
#: The last stage of a job. To deny one of these is to deny the job.
CONSUMMATING = stems("deliver receive arrive reach clear settle stick persist save apply")
#: What others do once a job is done: "I cannot tell whether she has read it".
AFTERMATH = stems("read open see cause why long respond")
#: Work that comes before a job, and does not show that it was done.
DRAFTING = stems("draft prepare compose")
PREPARING = (
    EFFORT
    | TRYING
    | DRAFTING
    | stems("find locate get see want note notice ignore plan name stop wait leave")
)
