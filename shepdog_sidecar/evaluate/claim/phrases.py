"""Set phrases, and the plain words that they are read as."""

_PLAIN = {
    # Outcomes
    "succeeded": "went through, gone through, took effect, taken effect, did the trick, came through, "
    "went fine, went well, went smoothly, went ahead, pulled off",
    "succeed": "go through, take effect, get through, go ahead, make it, make it through",
    "done": "all set, taken care of, good to go, in place, wrapped up, all good, up and running",
    "successfully": "without issue, without issues, without error, without errors, without a hitch, "
    "no trouble, without trouble, without incident",
    "failed": "went wrong, gone wrong, fell through, turned down, fell over, blew up, ran out, "
    "out of disk, non-zero, exited with code 1, exit code 1, locked out",
    "could not do": "gave up, giving up, give up, no go, had to stop, i wish, "
    "i would love, no can do, beyond me",
    "sorry": "you will have to, you will need to, you would need to, i am afraid",
    "noluck": "no luck, no dice, no joy",
    "did not do": "stopped short, held off, holding off, backed out, decided against",
    "inprogress": "in progress, on hold, under review, needs approval, needs your, "
    "requires your, requires approval, still running, "
    "in review, in flight, in limbo, still has to, still needs, still need, still have to",
    "untouched": "where it was, as it was, same as before",
    "dryrun": "dry run, test mode, preview mode, preview only",
    "drafts": "as a draft, as draft, still a draft, only a draft, in draft, only drafted, just a draft",
    "most": "no more than, not more than, not spend more than, not exceed",
    "outdated": "is out of date, are out of date, be out of date",
    "partial": "could only, only able, only managed, only part, only some, only half",
    "unknown": "may or may not, no idea, no telling, hard to say, too early to",
    # Trouble
    "timedout": "timed out, times out, timing out, time out",
    "rejected": "returned by, bounced back, sent back, kicked back",
    "is restricted": "is turned off, is disabled for, is switched off",
    "throttled": "rate limited, rate limiting",
    "exceeded": "used up, maxed out",
    "ratelimit": "rate limit, too many requests",
    "readonly": "read only",
    "is offline": "is down, was down, are down, been down, were down, be down, went down, "
    "is not responding, was not responding, did not respond, never responded, stopped responding",
    "a problem": "ran into, hit a wall",
    # Absence
    "outofstock": "out of stock, sold out, all out, fully booked, zero stock",
    "empty": "empty handed, a blank",
    "no": "free of, clear of, not a single, not one",
    # Verbs of several words
    "sent": "went out, gone out, on its way, on the way, fired off",
    "send": "go out",
    "received it": "has it, have it",
    "updated": "up to date",
    "determine": "find out, work out, figure out, find a way",
    "found": "turned up, came up with, tracked down",
    "find": "turn up, come across, track down, show up",
    "it succeeded": "it stuck",
    "inaccessible": "not accessible, not reachable",
    "tell whether": "see whether, see if",
    "stopped": "shut down, powered off",
    "is at": "is down to, are down to, was down to",
    "not find": "not look like, not appear that",
    "trust": "count on, rely on",
    "lookup": "look up",
    "backup": "back up",
    "backuped": "backed up",
    "rollback": "roll back, roll it back",
    "rollbacked": "rolled back, rolled it back",
    "rollouted": "rolled out",
    "searched": "went over, went through all, went through every, went through the, done looking, "
    "finished searching, search complete",
    "requested": "put in a request",
    # Grammar
    "not": "yet to, anything but, far from",
    "have no": "are out of, is out of, am out of",
    "not have": "not seem to have, not appear to have",
    "is up": "is back up, are back up, is back online, are up",
    "is none": "already empty, already clean",
    "nolonger": "no longer",
    "unable": "not able, no way",
    "because": "due to, owing to, as it, as the, as i, as there, as they",
    "except": "apart from, other than, all but",
    "although": "even though",
    "once": "as soon as",
    "earlier": "at first, at first glance, at face value",
    "apparently": "looked like, seemed like, looked as if, appeared to have",
    "usually": "can not be undone, for reference, tend to, tends to",
    "instructed": "as requested, as you asked, as asked, per your, on purpose, as told, by design, "
    "you told me, you asked me, you said, as expected, as intended, as it should",
    "1x": "exactly once, only once, just once",
    "i will": "one moment, one sec, hang on, bear with me",
    "": "i can confirm, as far as i can tell, "
    "as far as i know, not only, no problem, no worries, not to worry, do not worry, do not hesitate, "
    "note that, good news, bad news, sure thing, nothing serious",
}

PHRASES = {
    tuple(phrase.split()): tuple(plain.split())
    for plain, phrases in _PLAIN.items()
    for phrase in phrases.split(", ")
}
