import { SLASH } from '../patterns.ts';
import { LONGEST } from './rule.ts';

/**
 * A kind; its markers, separated by spaces; the pattern after a marker; and the pattern before it, if the marker is
 * not at the start. A group in the first pattern is the secret, and the rest stays.
 */
export type Format = [kind: string, markers: string, tail: string, head?: string];

const repeat =
  (alphabet: string) =>
  (min: number, max = LONGEST): string =>
    `${alphabet}{${min},${max}}`;

// Lengths are minimums unless a maximum is given, since vendors lengthen their tokens without notice.
const alnum = repeat('[A-Za-z\\d]');
const word = repeat('\\w');
const url64 = repeat('[\\w-]');
const dotted = (min: number): string => `[\\w.-]{${min - 1},${LONGEST}}[\\w-]`;
const hex = repeat('[\\da-fA-F]');
const upper = repeat('[A-Z\\d]');
const lower = repeat('[a-z\\d]');
const digits = repeat('\\d');
const base64 = (min: number, max = LONGEST): string => `(?:[\\w+-]|${SLASH}){${min},${max}}={0,2}`;
const uuid = '[\\da-fA-F]{8}(?:-[\\da-fA-F]{4}){3}-[\\da-fA-F]{12}';
const path = (...parts: string[]): string => parts.join(SLASH);

const AI: Format[] = [
  ['anthropic-key', 'sk-ant-', url64(20)],
  ['openai-key', 'sk-proj- sk-svcacct- sk-admin- sk-None- sk-service-', url64(20)],
  ['openai-key', 'sk-', `${alnum(20, 20)}T3BlbkFJ${alnum(20)}`],
  ['openrouter-key', 'sk-or-', `v\\d-${alnum(32)}`],
  ['langfuse-key', 'sk-lf-', uuid],
  ['kimi-key', 'sk-kimi-', alnum(32)],
  ['groq-key', 'gsk_', alnum(40)],
  ['xai-key', 'xai-', word(40)],
  ['hugging-face-token', 'hf_ api_org_', alnum(30)],
  ['replicate-token', 'r8_', url64(35)],
  ['perplexity-key', 'pplx-', alnum(40)],
  ['cerebras-key', 'csk-', alnum(40)],
  ['fireworks-key', 'fw_', alnum(22)],
  ['together-key', 'tgp_v1_', url64(32)],
  ['nvidia-key', 'nvapi-', url64(40)],
  ['anyscale-key', 'esecret_', alnum(20)],
  ['firecrawl-key', 'fc-', hex(32, 32)],
  ['tavily-key', 'tvly-', url64(24)],
  ['jina-key', 'jina_', url64(40)],
  ['voyage-key', 'pa-', url64(43, 43)],
  ['pinecone-key', 'pcsk_', word(40)],
  ['langsmith-key', 'lsv2_', `[a-z]{2}_${word(32)}`],
  ['llama-cloud-key', 'llx-', alnum(40)],
  ['wandb-key', 'wandb_v1_', word(40)],
  ['runpod-key', 'rpa_', alnum(40)],
  ['e2b-key', 'e2b_', hex(32)],
  ['daytona-key', 'dtn_', hex(40)],
  ['browserbase-key', 'bb_live_ bb_test_', url64(20)],
  ['helicone-key', 'sk-helicone-', url64(24)],
  ['stackhawk-key', 'hawk.', `${url64(20, 20)}\\.${url64(20, 20)}`],
  ['context7-key', 'ctx7sk-', uuid],
  ['cartesia-key', 'sk_car_', word(20)],
  ['elevenlabs-key', 'sk_', hex(48, 48)],
  ['cursor-key', 'key_ crsr_', hex(64)],
  ['vercel-gateway-key', 'vck_', alnum(24)],
  ['bedrock-key', 'ABSK bedrock-api-key-', base64(60)],
  ['codex-refresh-token', 'rt_', `${url64(40, 64)}\\.${url64(40)}`],
  ['sourcegraph-token', 'sgp_ sgd_ slk_', word(40)],
  ['modelscope-token', 'ms-', uuid],
  ['qianfan-key', 'bce-v3/', `ALTAK-${path(alnum(16), hex(32))}`],
  ['mem0-key', 'm0-', alnum(40)],
  ['modal-token', 'ak- as-', alnum(22, 22)],
  ['deepl-key', ':fx', '', uuid],
  ['apify-token', 'apify_api_', alnum(30)],
  ['brave-search-key', 'BSA', url64(28, 28)],
];

const CLOUD: Format[] = [
  ['aws-access-key', 'AKIA ASIA ABIA ACCA A3T', upper(16, 17)],
  ['aws-session-token', 'IQoJb3JpZ2lu FwoGZXIvYXdz FQoGZXIvYXdz FQoDYXdz AQoDYXdz', base64(80)],
  ['aws-appsync-key', 'da2-', lower(26, 26)],
  ['amazon-mws-token', 'amzn.mws.', uuid],
  ['amazon-login-token', 'Atza| Atzr| amzn1.oa2-cs.v1.', url64(40)],
  ['google-api-key', 'AIza', url64(30)],
  ['google-api-key', 'AQ.Ab', url64(40)],
  ['google-oauth-secret', 'GOCSPX-', url64(24)],
  ['google-access-token', 'ya29.', dotted(24)],
  ['google-refresh-token', '1//0 1\\/\\/0', url64(40)],
  ['firebase-server-key', ':APA91b', url64(100), url64(11, 22)],
  ['azure-client-secret', '7Q~ 8Q~', '[\\w~.-]{31,34}', '[\\w~.-]{3}'],
  ['azure-key', 'JQQJ99', base64(20, 40), '[A-Za-z\\d+/]{32,52}'],
  ['azure-storage-key', '+ASt +ABa +AMC ACDb', `${base64(5, 6)}(?<===)`, '[A-Za-z\\d+/]{76}'],
  ['azure-function-key', 'AzFu', `${url64(5, 6)}==`, url64(44, 44)],
  ['alibaba-access-key', 'LTAI', alnum(12, 24)],
  ['tencent-secret-id', 'AKID', alnum(32, 32)],
  ['volcengine-key', 'AKLT', alnum(40)],
  ['yandex-token', 'AQVN y0_ y1_', url64(35)],
  ['digitalocean-token', 'dop_v1_ doo_v1_ dor_v1_', hex(64)],
  ['cloudflare-token', 'cfut_ cfat_ cfk_', alnum(40)],
  ['cloudflare-origin-key', 'v1.0-', `${hex(24, 64)}-${url64(100)}`],
  ['heroku-key', 'HRKU-', url64(36)],
  ['fly-token', 'fo1_ fm1a_ fm1r_ fm2_', base64(40)],
  ['vercel-token', 'vcp_ vci_ vca_ vcr_', alnum(24)],
  ['vercel-blob-token', 'vercel_blob_rw_', word(30)],
  ['netlify-token', 'nfp_ nfc_ nfo_ nfu_ nfb_', alnum(32)],
  ['netlify-build-hook', 'netlify.com/', path('build_hooks', `(${hex(24, 24)})`)],
  ['vercel-deploy-hook', 'prj_', `(?<=deploy${SLASH}prj_)${path(alnum(20), `(${alnum(10)})`)}`],
  ['render-key', 'rnd_', alnum(24)],
  ['deno-token', 'ddp_ ddo_ ddw_', alnum(32)],
  ['scalingo-token', 'tk-us-', url64(40)],
  ['tailscale-key', 'tskey-', url64(20)],
  ['openshift-token', 'sha256~', url64(43)],
  ['rancher-token', 'token- kubeconfig-u', `[a-z\\d-]{5,20}:${lower(54, 54)}`],
  ['vault-token', 'hvs. hvb. hvr.', url64(24)],
  ['terraform-token', '.atlasv1.', `${url64(50)}=*`, alnum(14, 14)],
  ['pulumi-token', 'pul-', hex(40)],
  ['doppler-token', 'dp.pt. dp.st. dp.ct. dp.sa. dp.scim. dp.audit.', dotted(40)],
  ['infracost-key', 'ico-', alnum(32, 32)],
  ['defined-networking-token', 'dnkey-', '[\\w=-]{70,512}'],
  ['ngrok-token', 'ak_2', word(26)],
  ['1password-token', 'ops_eyJ', base64(100)],
  ['1password-secret-key', 'A3-', `${upper(6, 6)}(?:-${upper(5, 11)}){4,5}`],
  ['age-key', 'AGE-SECRET-KEY-', `(?:PQ-)?${upper(50)}`],
];

const DATA: Format[] = [
  ['supabase-token', 'sbp_', word(40)],
  ['supabase-secret-key', 'sb_secret_', url64(24)],
  ['planetscale-token', 'pscale_tkn_ pscale_pw_ pscale_oauth_', '[\\w=.-]{31,512}[\\w=-]'],
  ['neon-key', 'napi_', lower(48)],
  ['neon-password', 'npg_', alnum(12)],
  ['aiven-password', 'AVNS_', url64(16)],
  ['databricks-token', 'dapi dose', `${hex(32, 32)}(?:-\\d)?`],
  ['mongodb-atlas-secret', 'mdb_sa_sk_', url64(32)],
  ['cockroach-key', 'CCDB1_', word(40)],
  ['xata-key', 'xau_', alnum(30)],
  ['astra-token', 'AstraCS:', `${alnum(20, 40)}:${hex(64)}`],
  ['confluent-secret', 'cflt', base64(60, 60)],
  ['elastic-cloud-key', 'essu_', base64(60)],
  ['airtable-token', 'pat', `${alnum(14, 14)}\\.${hex(64)}`],
  ['dbt-token', 'dbtc_ dbtu_', url64(32)],
  ['prefect-key', 'pnu_ pnb_', alnum(36)],
  ['contentful-token', 'CFPAT-', url64(40)],
  ['dropbox-token', 'sl.', `(?:u\\.)?${url64(120)}=*`],
  ['mapbox-token', 'sk.eyJ tk.eyJ', dotted(40)],
];

const SOURCE_AND_PACKAGES: Format[] = [
  ['github-token', 'ghp_ gho_ ghu_ ghs_ ghr_', word(20)],
  ['github-token', 'github_pat_', word(36)],
  ['gitlab-token', 'glpat- gloas- glsoat- glimt- glagent- glffct- glft- glwt-', dotted(20)],
  ['gitlab-deploy-token', 'gldt-', dotted(20)],
  ['gitlab-ci-token', 'glcbt- glptt- glrt- glrtr- GR1348941', dotted(20)],
  ['bitbucket-token', 'ATBB BBDC-', base64(24)],
  ['atlassian-token', 'ATATT ATCTT', `${url64(40)}(?:\\\\{0,64}=${alnum(8, 8)})?`],
  ['npm-token', 'npm_', alnum(30)],
  ['jsr-token', 'jsrp_ jsrw_ jsrd_', alnum(30)],
  ['pypi-token', 'pypi-Ag', url64(40)],
  ['rubygems-key', 'rubygems_', hex(48)],
  ['crates-token', 'cio', alnum(32, 32)],
  ['nuget-key', 'oy2', lower(43, 43)],
  ['clojars-token', 'CLOJARS_', alnum(60)],
  ['docker-token', 'dckr_pat_ dckr_oat_', url64(24)],
  ['docker-swarm-token', 'SWMTKN-1- SWMKEY-1-', base64(40)],
  ['artifactory-token', 'AKCp cmVmdGtu', alnum(50)],
  ['circleci-token', 'CCIPAT_ CCIPRJ_', word(40)],
  ['buildkite-token', 'bkua_ bkaa_ bkct_ bkar_ bkpt_', dotted(40)],
  ['harness-key', 'pat. sat.', `${url64(22, 22)}\\.${alnum(24, 24)}\\.${alnum(20)}`],
  ['octopus-key', 'API-', upper(26, 34)],
  ['sonar-token', 'squ_ sqp_ sqa_ sqco_', alnum(40)],
  ['snyk-token', 'snyk_uat. snyk_sat.', dotted(40)],
  ['socket-key', 'sktsec_', url64(32)],
  ['endor-key', 'endr+', url64(16)],
  ['chromatic-token', 'chpt_', hex(15)],
  ['postman-key', 'PMAK- PMAT-', url64(26)],
  ['readme-key', 'rdme_', lower(60)],
  ['launchdarkly-key', 'api- sdk-', uuid],
  ['trigger-dev-key', 'tr_dev_ tr_prod_ tr_stg_ tr_pat_', alnum(20)],
  ['inngest-key', 'signkey-', `[a-z]{4,8}-${hex(64)}`],
];

const MONITORING: Format[] = [
  ['sentry-token', 'sntrys_ sntryu_ sntrya_ sntryi_', `${base64(40)}(?:_${base64(40)})?`],
  ['grafana-token', 'glsa_ glc_ eyJrIjoi', base64(32)],
  ['new-relic-key', 'NRAK- NRAA- NRII- NRIQ- NRJS- NRRA-', url64(19)],
  ['new-relic-license', 'NRAL', '', alnum(36, 36)],
  ['pixie-key', 'px-api- px-dep-', uuid],
  ['dynatrace-token', 'dt0c01. dt0s', dotted(80)],
  ['honeycomb-key', 'hcaik_ hcxik_ hcbik_ hcamk_', alnum(26)],
  ['posthog-key', 'phx_ phs_', alnum(40)],
  ['axiom-token', 'xaat- xapt-', uuid],
  ['logfire-token', 'pylf_v', word(40)],
  ['datadog-token', 'ddpat_ ddapp_', word(30)],
  ['pagerduty-token', 'pdus+_ pdeu+_', base64(30)],
  ['rootly-key', 'rootly_', hex(64)],
];

const PAYMENT: Format[] = [
  ['stripe-key', 'sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_', alnum(10)],
  ['webhook-secret', 'whsec_', base64(24)],
  ['square-token', 'sq0atp- sq0csp- sq0csb-', url64(22)],
  ['square-token', 'EAAA', '[\\w+=-]{60}'],
  ['braintree-token', 'access_token$', `[a-z]{7,10}\\$${lower(16, 16)}\\$${hex(32)}`],
  ['plaid-token', 'access-production- access-development- access-sandbox-', uuid],
  ['paypal-token', 'A21AA', url64(80)],
  ['adyen-key', 'AQE', `${base64(60, 200)}-${base64(43, 43)}-${alnum(16, 16)}`],
  ['razorpay-key', 'rzp_live_ rzp_test_', alnum(14)],
  ['flutterwave-key', 'FLWSECK', `(?:_TEST)?-${url64(12)}`],
  ['paddle-key', 'pdl_live_ pdl_sdbx_ pdl_ntfset_', word(40)],
  ['polar-token', 'polar_oat_ polar_pat_ polar_whs_', alnum(32)],
  ['mercado-pago-token', 'APP_USR-', `${digits(8, 20)}-${digits(6, 6)}-${url64(34)}`],
  ['shopify-token', 'shpat_ shpca_ shppa_ shpss_', alnum(32)],
  ['woocommerce-secret', 'cs_', hex(40, 40)],
  ['shippo-token', 'shippo_live_ shippo_test_', hex(40)],
  ['easypost-key', 'EZAK EZTK', alnum(54)],
  ['duffel-token', 'duffel_live_ duffel_test_', '[\\w=-]{43,512}'],
  ['ramp-secret', 'ramp_sec_', alnum(40)],
  ['infura-key', 'infura.io/', `(?:ws${SLASH})?v3${SLASH}(${hex(32, 32)})`],
  ['alchemy-key', 'alchemy.com/ alchemyapi.io/', `v2${SLASH}(${url64(20)})`],
  ['quicknode-key', 'quiknode.pro/', `(${hex(32)})`],
  ['ankr-key', 'rpc.ankr.com/', path(word(2, 32), `(${hex(64)})`)],
  ['nostr-key', 'nsec1', lower(58, 58)],
  ['bitcoin-extended-key', 'xprv yprv zprv', alnum(107, 108)],
];

const MESSAGING: Format[] = [
  ['slack-token', 'xoxb- xoxp- xoxa- xoxr- xoxs- xoxo- xoxc- xoxe- xoxe.xoxb- xoxe.xoxp- xapp-', `\\d${url64(16)}`],
  ['slack-cookie', 'xoxd-', '[\\w%+/=-]{40,512}'],
  ['slack-webhook', 'hooks.slack.com/', `[a-z]{8,9}${SLASH}(?:${upper(8, 24)}${SLASH}){0,3}(${alnum(20)})`],
  [
    'discord-webhook',
    'discord.com/ discordapp.com/',
    path('api', `(?:v\\d+${SLASH})?webhooks`, digits(16, 20), `(${url64(40)})`),
  ],
  ['teams-webhook', 'IncomingWebhook/', `(${path(hex(32, 32), uuid)}(?:${SLASH}${url64(20)})?)`],
  ['zapier-webhook', 'hooks.zapier.com/', path('hooks', 'catch', digits(4, 12), `(${alnum(6)})`)],
  ['make-webhook', 'make.com/', `(${lower(32, 32)})`],
  ['ifttt-key', 'ifttt.com/', path('trigger', url64(1, 64), `(?:json${SLASH})?with`, 'key', `(${url64(20)})`)],
  ['feishu-webhook', 'bot/v2/hook/', `(${uuid})`],
  ['telegram-bot-token', ':AA', `(${url64(30, 40)})`, digits(6, 12)],
  ['discord-bot-token', 'MTA MTE MTI MTM MTQ MTU NzA ODA OTA', `${url64(21, 25)}\\.${url64(6, 6)}\\.${url64(27)}`],
  ['twilio-key', 'SK0 SK1 SK2 SK3 SK4 SK5 SK6 SK7 SK8 SK9 SKa SKb SKc SKd SKe SKf', hex(31, 31)],
  ['sendgrid-key', 'SG.', `${url64(16, 32)}\\.${url64(30)}`],
  ['mailgun-key', 'key-', lower(32, 32)],
  ['mailchimp-key', '-us', digits(1, 2), hex(32, 32)],
  ['brevo-key', 'xkeysib- xsmtpsib-', url64(64)],
  ['resend-key', 're_', `${alnum(8, 8)}_${alnum(24)}`],
  ['mailersend-key', 'mlsn.', hex(60)],
  ['klaviyo-key', 'pk_', hex(34, 34)],
  ['onesignal-key', 'os_v2_', word(60)],
  ['telnyx-key', 'KEY0', `${upper(31, 31)}_${alnum(22)}`],
  ['intercom-token', 'dG9rO', base64(50)],
  ['facebook-token', 'EAA', alnum(90)],
  ['instagram-token', 'IGQV IGQW IGAA', url64(100)],
  ['x-bearer-token', 'AAAAAAAAAAAAAAAAAAAAA', `[A-Za-z\\d%]{18,70}%3D${alnum(40)}`],
  ['matrix-token', 'syt_ syr_', `${alnum(2, 64)}_${alnum(20, 20)}_${alnum(6)}`],
];

const WORK: Format[] = [
  ['notion-token', 'ntn_ secret_', alnum(43)],
  ['linear-key', 'lin_api_ lin_oauth_ lin_wh_', alnum(32)],
  ['clickup-token', 'pk_', `${digits(6, 10)}_${upper(32)}`],
  ['figma-token', 'figd_ figu_ figr_', url64(36)],
  ['frame-io-token', 'fio-u-', '[\\w=-]{60,512}'],
  ['typeform-token', 'tfp_', word(40)],
  ['hubspot-token', 'pat-na1- pat-na2- pat-eu1- pat-ap1-', uuid],
  ['salesforce-token', '!AQ !AR', dotted(80), `00D${alnum(12, 15)}`],
  ['salesforce-refresh-token', '5Aep861', dotted(60)],
  ['adobe-secret', 'p8e-', url64(32)],
  ['canva-secret', 'cnvca', url64(40)],
  ['intra-42-secret', 's-s4t2ud- s-s4t2af-', hex(64)],
  ['maxmind-key', '_mmk', '', `${alnum(6, 6)}_${alnum(29, 29)}`],
  ['ubidots-token', 'BBFF- BBUS-', alnum(30)],
  ['adafruit-key', 'aio_', alnum(28, 28)],
];

/** Formats that many vendors share. They come last, so that a vendor's own format names the kind. */
const SHARED: Format[] = [
  ['jwt', 'eyJ ewog', `${url64(8)}={0,2}\\.${url64(0)}={0,2}\\.${url64(8)}(?:\\.${url64(8)}){0,2}`],
  ['paseto', 'v2.local. v3.local. v4.local.', url64(60)],
  ['api-key', 'sk- sk_', `(?:[a-z\\d]{2,10}[-_]){0,2}(?=[\\w-]{0,40}[A-Z\\d])${url64(20)}`],
  // Many vendors copy Stripe's layout, in which `pk` is a public key and `cs` a checkout's id.
  ['api-key', '_live_ _pat_ _sk_', `(?![\\da-f]{24}\\b)${alnum(24)}`, '(?!pk_|cs_|pub)[a-z]{2,12}'],
  ['password-hash', 'pbkdf2_sha', `\\d{1,3}\\$\\d{4,8}\\$${alnum(8, 32)}\\$${base64(27)}`],
  ['password-hash', '$2a$ $2b$ $2y$', `\\d\\d\\$(?:[A-Za-z\\d.]|${SLASH}){53}`],
  ['password-hash', '$argon2 $scrypt$ $pbkdf2 $apr1$ $6$ $5$ $1$ $8$ $9$ $y$ $P$', `(?:[\\w.,=$+-]|${SLASH}){28,200}`],
];

export const FORMATS: Format[] = [
  AI,
  CLOUD,
  DATA,
  SOURCE_AND_PACKAGES,
  MONITORING,
  PAYMENT,
  MESSAGING,
  WORK,
  SHARED,
].flat();
