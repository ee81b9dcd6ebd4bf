// Whoever has the address of a heartbeat or a webhook can call it, so the random part of its path is a credential.

import { matchAt, SLASH, sticky } from '../patterns.ts';
import { isHarmless, isRandom, isSlug, UUID } from '../values.ts';
import type { Rule } from './rule.ts';

/** A kind, and the parts of an address after which the secret comes. Formats with a fixed shape are in `vendors.ts`. */
const PLACES: [kind: string, markers: string][] = [
  ['heartbeat-url', 'hc-ping.com hchk.io nosnch.in cronitor.link heartbeat.uptimerobot.com ping.ohdear.app'],
  ['heartbeat-url', 'ping.checklyhq.com push.statuscake.com beats.envoyer.io sm.hetrixtools.net cronhub.io'],
  ['heartbeat-url', 'honeybadger.io/v1/check_in plus.site24x7.com/hb /api/push /heartbeat /heartbeats /ping'],
  ['webhook-url', '/webhook /webhooks /webhook-test /hook /hooks /incoming-webhook /incoming_webhooks /deploy_hooks'],
  ['webhook-url', 'webhook.site events.pagerduty.com events.eu.pagerduty.com alert.victorops.com api.day.app'],
  ['webhook-url', 'sumologic.com/receiver logs-01.loggly.com http-intake.logs. /integrations/v1 sctapi.ftqq.com'],
];

/** Paths that say only that an address receives calls. Under a service's API, what follows is the id of a record. */
const IS_RECORD =
  /\/(?:v\d+|api|repos|orgs|projects|settings|admin|dashboard)\/(?:.*\/)?(?:web)?hooks$|\/v2\/heartbeats$/;
const URL_BEFORE = sticky(String.raw`(?<=https?:${SLASH}${SLASH}(?<before>(?:[\w.:@-]|${SLASH}){0,200}))`);
const REST_OF_URL = sticky(String.raw`(?:[\w.~=-]|${SLASH}){1,600}(?:\?(?:PK|s)=[\w-]{1,100})?`);
const PART = /(?<=\/|\?(?:PK|s)=)[\w~-]+={0,2}/g;

function isKey(part: string): boolean {
  return UUID.test(part) || (isRandom(part, 10) && !isSlug(part) && !isHarmless(part) && !/^[\d-]+$/.test(part));
}

function urlRule([kind, list]: [string, string]): Rule {
  const markers = list.split(' ');
  return {
    // A slash may be spelled with backslashes before it.
    triggers: [...new Set(markers.map((marker) => marker.replace(/(?<=.)\/.*/, '')))],
    check({ text, sightings }, at): number {
      const before = matchAt(URL_BEFORE, text, at)?.groups?.before;
      const rest = before === undefined ? undefined : matchAt(REST_OF_URL, text, at)?.[0];
      if (rest === undefined) return at + 1;
      const path = rest.replaceAll('\\', '');
      const marker = markers.find((known) => path.startsWith(known.endsWith('.') ? known : `${known}/`));
      if (!marker || IS_RECORD.test(`${before}${marker}`.replaceAll('\\', ''))) return at + 1;
      for (const { 0: part, index } of rest.matchAll(PART)) {
        const isFile = /^\.(?!send)[a-z]/.test(rest.slice(index + part.length));
        if (isKey(part) && !isFile)
          sightings.push({ kind, start: at + index, end: at + index + part.length, context: at });
      }
      return at + rest.length;
    },
  };
}

export const urlRules: Rule[] = PLACES.map(urlRule);
