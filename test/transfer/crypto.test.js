// The known answers were made with python-spake2 0.8 and magic-wormhole 0.12.0.
import { describe, expect, it } from 'vitest';
import { deriveKey, loadSecretbox, phaseKey } from '../../src/transfer/keys.ts';
import { standardCipher } from '../../src/transfer/link.ts';
import { WORMHOLE } from '../../src/transfer/options.ts';
import { handshake, relayRequest } from '../../src/transfer/race.ts';
import { startExchange } from '../../src/transfer/spake2.ts';

const bytes = (text) => Buffer.from(text, 'hex');
const hex = (data) => Buffer.from(data).toString('hex');

const ENTROPY = bytes(
  '560d7e456bf26693ff108e431c11bae29f8a6a65116ff22d5c9d9223d0a7fb4a4b6fe7ab027627b064db56c7107fef6c2085a271a1d9cde33cc131437f49da37',
);
const OURS = '536fc642cfab5cff74e8ec9d013437df05d4a4807edfd5ab0fdec89cc9c16a5604';
const THEIRS = '53d263fd75bd922684c92fd22b8dd862ad61bf1cfc447908f728e6fe703fd210a6';
const KEY = bytes('7a86df0a0193ccdb1276563a97e5ce57c39f7b740dd763d8f89ad145f7359761');

describe('SPAKE2', () => {
  const exchange = startExchange('4-october-stormy', WORMHOLE.id, ENTROPY);

  it('gives the known message and key', () => {
    expect(hex(exchange.message)).toBe(OURS);
    expect(exchange.finish(bytes(THEIRS))).toEqual(KEY);
  });

  it.each([
    ['composed and decomposed letters agree', '3-café'.normalize('NFD'), 'app', true],
    ['another code does not', '3-cafe', 'app', false],
    ['another application does not', '3-café', 'other', false],
  ])('%s', (_, code, appId, agrees) => {
    const [a, b] = [startExchange('3-café', 'app'), startExchange(code, appId)];
    expect(a.finish(b.message).equals(b.finish(a.message))).toBe(agrees);
  });

  it.each([
    ['our own message', OURS],
    ['another side byte', `41${THEIRS.slice(2)}`],
    ['the identity', `5301${'00'.repeat(31)}`],
    ['a point of order 2', `53ec${'ff'.repeat(30)}7f`],
    ['a point with torsion', '531b9c028a426dd97b36d02dd472279d529e40e303bb86f708d719018fc02def59'],
    ['a point off the curve', `5302${'00'.repeat(31)}`],
    ['a short message', THEIRS.slice(0, -2)],
    ['a long message', `${THEIRS}00`],
    ['nothing', ''],
  ])('rejects %s', (_, message) => {
    expect(exchange.finish(bytes(message))).toBeUndefined();
  });
});

describe('derived keys', () => {
  const transitKey = deriveKey(KEY, `${WORMHOLE.id}/transit-key`);

  it('match the known phase key and handshakes', () => {
    expect(hex(phaseKey(KEY, '0123456789', 'version'))).toBe(
      '9d8cb864bac0c1098e8423d67d7f2c3301e9b4412b9a7e53c65fbb61ebf19d6e',
    );
    expect(handshake(transitKey, 'receiver')).toBe(
      'transit receiver 08edb66a855a2b56a42ca6643649a94ac7b5903c321a7651769a4ade2feed1b2 ready\n\n',
    );
    expect(relayRequest(transitKey, '0123456789abcdef')).toBe(
      'please relay ea4e8dd4005b1371ebaf2ae447ddab029a1adc4b108e09c724e227d0d451d11a for side 0123456789abcdef\n',
    );
  });

  it('seal a record under a big-endian counter, and open it under no other', async () => {
    const cipher = standardCipher(await loadSecretbox(), transitKey, 'sender');
    const body = Buffer.concat(cipher.seal(256, Buffer.from('later')));
    expect(hex(body)).toBe(`${'00'.repeat(22)}01005606406c07f511ae0be6bdd1b99b94c2cab5fe7a83`);
    expect(Buffer.concat(cipher.open(256, [body])).toString()).toBe('later');
    expect(cipher.open(255, [body])).toBeUndefined();
  });
});
